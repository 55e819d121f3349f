"""Semantic Field Theory: words as Gaussian fields, a sentence as their interaction, its reading as a minimum."""
