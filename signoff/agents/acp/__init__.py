"""Other makers' coding agents as workers, through the Agent Client Protocol."""
