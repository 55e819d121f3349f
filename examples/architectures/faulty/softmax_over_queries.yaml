# attention_head.yaml with one slip: the weights are normalised along the queries.
version: 1
sizes: {n: 3, d: 4, k: 2, w: 2}
tokens: n
inputs:
  x: {shape: n d, referents: [the, cat, sat]}
nodes:
  q: {matrix: x, to: k}
  key: {matrix: x, to: k}
  v: {matrix: x, to: w}
  scores: {product: [q, {transpose: key}]}
  scaled: {scale: scores, root: k}
  weights: {normalise: scaled, along: -2}
  z: {product: [weights, v]}
expect:
  read_as: {weights: scores, z: v}
  invariant: [scaled, weights]
  heads: 1
