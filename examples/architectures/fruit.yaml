# Properties written out (§5.2): each column of a matrix says what each feature of the argument implies.
version: 1
sizes: {n: 2}
tokens: n
properties:
  names: [red, sweet, ripe, tasty, edible]
  sum: {ripe: {tasty: edible}}
inputs:
  x: {shape: n 2, properties: [red, sweet], referents: [apple, lemon]}
nodes:
  judged:
    matrix: x
    to: 2
    properties: [[ripe, keep], [tasty, "null"]]
expect:
  read_as: {judged: [edible, red]}
  changing: judged
