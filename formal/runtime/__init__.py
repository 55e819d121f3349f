"""Errors, files, tables, models and workers: what every other package may use."""
