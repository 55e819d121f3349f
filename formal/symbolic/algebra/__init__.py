"""Normal forms. Each layer extends the one before it:

- `forms`: polynomials in atoms, with rational exponents;
- `field` and `scalars`: numbers, with roots, exponentials, logarithms and conditions;
- `sums` and `folds`: sums and products of symbolic length;
- `entries`, the index normal form: an array is its general entry;
- `words`, the non-commutative normal form: a matrix is a combination of products.

A form is equal to its expression wherever that is defined and the facts hold.
"""
