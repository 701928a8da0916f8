"""One agent with no team round it: what `signoff eval` compares a built-in team with. It has no command."""
