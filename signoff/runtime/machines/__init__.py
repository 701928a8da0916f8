"""Runs on many machines: workers and their queue, on PostgreSQL."""
