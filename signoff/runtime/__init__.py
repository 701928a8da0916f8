"""Runs a plan: the scheduler, attempts under leases, and the driver."""
