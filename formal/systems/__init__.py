"""Coordinated systems of transformations: their algebras, their graph, and the rules that their wiring must obey.

`specs` reads a system from YAML and `models` lifts one from ONNX. Each only measures how values meet; `rules` judges.
Sections (§) are those of the paper on semantically coordinated systems of transformations.
"""
