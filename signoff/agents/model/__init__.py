"""A model as an agent. `conversation.converse` is the way in."""
