"""Integers, recurrences, systems of equations and their sets of solutions."""
