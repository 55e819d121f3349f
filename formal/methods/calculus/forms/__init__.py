"""The shapes in which calculus reads and writes expressions."""
