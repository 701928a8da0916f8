"""The teams, one folder each. No team imports another."""
