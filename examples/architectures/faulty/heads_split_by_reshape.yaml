# encoder.yaml with one slip: heads are split by a reshape, without the transpose.
version: 1
sizes: {b: 2, n: 5, h: 2, k: 4, d: h*k, f: 16}
batch: b
tokens: n
inputs:
  x: b n d
  padding: b 1 1 n
modules:
  heads:
    inputs: x
    nodes:
      all: {matrix: x, to: h k, bias: true}
      split: {reshape: all, to: b h n k}
  layer:
    inputs: [x, padding]
    nodes:
      q: {use: heads, with: x}
      key: {use: heads, with: x}
      v: {use: heads, with: x}
      scores: {scale: {product: [q, {transpose: key}]}, root: k}
      weights: {normalise: {mask: [scores, padding]}}
      z: {product: [weights, v]}
      joined: {reshape: {transpose: z, axes: [h, n]}, to: b n d}
      out: {matrix: joined, to: d, bias: true}
      middle: {norm: {add: [x, out]}, affine: true}
      up: {matrix: middle, to: f, bias: true}
      down: {matrix: {activation: up}, to: d, bias: true}
      result: {norm: {add: [middle, down]}, affine: true}
    expect: {read_as: {z: v}}
nodes:
  encoded: {use: layer, with: [x, padding], times: 2}
expect: {heads: 2*h, residuals: 4}
