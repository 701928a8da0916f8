"""`signoff mcp`: runs, teams and cases as tools for other agents."""
