"""Proofs by logic: Z3, recursion and induction, cases, and citing other claims."""
