# MLP-Mixer: stored matrices mix the tokens, then the features.
version: 1
sizes: {b: 2, n: 4, s: 3, d: 6, f: 12}
batch: b
tokens: n
inputs:
  x: b n d
modules:
  layer:
    inputs: x
    nodes:
      hidden: {matrix: {transpose: {norm: x}}, to: s, bias: true}
      mixed: {matrix: {activation: hidden}, to: n, bias: true}
      back: {transpose: mixed}
      middle: {add: [x, back]}
      up: {matrix: {norm: middle}, to: f, bias: true}
      down: {matrix: {activation: up}, to: d, bias: true}
      result: {add: [middle, down]}
nodes:
  layers: {use: layer, with: x, times: 2}
  summary: {pool: layers, along: n}
instantiation: {activation: gelu}
