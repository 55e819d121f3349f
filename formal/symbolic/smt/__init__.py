"""The bridge to Z3.

Z3's logic is total, and ours is not. So every operation is extended by a default value (0 for numbers) to where it is
undefined, which changes nothing that is defined. `translate` writes each term so that this reading is one of Z3's
models, with an uninterpreted function for whatever Z3 lacks, and `elementary` states only what is true in that reading.
Hence `unsat` is a proof, and `sat` is at most a hint.
"""
