"""Convexity, smoothness, continuity and minima: shown of formulas, and used of functions that are otherwise unknown."""
