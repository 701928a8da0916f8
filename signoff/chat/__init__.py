"""The steps of a chat."""
