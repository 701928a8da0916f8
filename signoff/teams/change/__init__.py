"""The steps of the change team."""
