"""Teams that users define."""
