# grouped_query.yaml with one slip: value heads are repeated 0,1,0,1 but key heads 0,0,1,1.
version: 1
sizes: {b: 2, n: 5, g: 2, r: 2, k: 4, d: g*r*k}
batch: b
tokens: n
inputs:
  x: b n d
nodes:
  normed: {norm: x}
  q: {matrix: normed, to: g*r k}
  key: {matrix: normed, to: g k}
  v: {matrix: normed, to: g k}
  keys: {repeat: {transpose: key, axes: [n, g]}, along: g, copies: r, order: each}
  values: {repeat: {transpose: v, axes: [n, g]}, along: g, copies: r, order: whole}
  scores: {product: [{transpose: q, axes: [1, 2]}, {transpose: keys}]}
  weights: {normalise: {mask: {scale: scores, root: k}, hide: later}}
  z: {product: [weights, values]}
  out: {matrix: {merge: {transpose: z, axes: [1, 2]}}, to: d}
  result: {add: [x, out]}
expect: {causal: true, heads: g*r, residuals: 1}
instantiation: {norm: rms-norm}
