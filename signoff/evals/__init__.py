"""`signoff eval`: the same cases as one agent and as a team, and whether the team helped."""
