"""Users' own algebras: proofs by completion, and finite models that refute."""
