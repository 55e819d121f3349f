"""Definite integrals. `integrals` is the way in."""
