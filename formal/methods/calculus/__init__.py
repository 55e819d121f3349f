"""Scalar calculus: closed forms of derivatives, limits, integrals, sums and products, and identities that need them."""
