"""Inequalities between polynomials, quotients and radicals."""
