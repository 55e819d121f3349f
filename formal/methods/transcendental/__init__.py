"""Inequalities between elementary functions."""
