"""The teams as an A2A 1.0 agent. A task is a run, so the ledger is the task store and a restart loses nothing."""

import signoff.tools.a2a  # noqa: F401  it sets the SDK up, so it comes before the SDK's server
