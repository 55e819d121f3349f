"""A user's code against a formula, and code from a formula."""
