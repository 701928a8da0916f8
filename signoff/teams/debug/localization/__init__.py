"""Fault localisation: what failing tests do that passing ones do not, and what changing it does to them."""
