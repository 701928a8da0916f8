"""Runs as HTML, for notebooks and the inbox."""
