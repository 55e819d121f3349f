"""Methods on the normal forms: identities, order, matrix calculus, Gaussians, expectations and recurrences."""
