# decoder.yaml with one slip: each token sees the next.
version: 1
sizes: {b: 2, n: 4, m: 5, h: 2, k: 4, d: h*k, f: 16}
batch: b
tokens: [n, m]
inputs:
  x: b n d
  memory: b m d
modules:
  heads:
    inputs: x
    nodes:
      all: {matrix: x, to: h k, bias: true}
      split: {transpose: all, axes: [1, 2]}
  scores:
    inputs: [x, source]
    nodes:
      q: {use: heads, with: x}
      key: {use: heads, with: source}
      scaled: {scale: {product: [q, {transpose: key}]}, root: k}
  read:
    inputs: [x, scores, source]
    nodes:
      v: {use: heads, with: source}
      z: {product: [{normalise: scores}, v]}
      out: {matrix: {merge: {transpose: z, axes: [1, 2]}}, to: d, bias: true}
      result: {norm: {add: [x, out]}, affine: true}
  layer:
    inputs: [x, memory]
    nodes:
      own: {use: scores, with: [x, x]}
      past: {mask: own, hide: later, offset: 1}
      first: {use: read, with: [x, past, x]}
      cross: {use: scores, with: [first, memory]}
      second: {use: read, with: [first, cross, memory]}
      up: {matrix: second, to: f, bias: true}
      down: {matrix: {activation: up}, to: d, bias: true}
      result: {norm: {add: [second, down]}, affine: true}
nodes:
  decoded: {use: layer, with: [x, memory], times: 2}
expect: {causal: true, heads: 4*h, residuals: 6}
