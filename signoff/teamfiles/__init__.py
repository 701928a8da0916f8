"""Reading and checking team files, for every team that takes one."""
