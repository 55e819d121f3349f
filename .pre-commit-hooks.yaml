- id: formal
  name: formal verify
  description: Proves or refutes the claims in the files that are committed.
  entry: formal verify --messages --allow-empty
  language: python
  files: \.(claims|tex|md)$
  require_serial: true
