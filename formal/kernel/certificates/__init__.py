"""Checkers of certificates, in exact or ball arithmetic. They import none of the code that searches."""
