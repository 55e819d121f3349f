"""The value of a tree at a point, exact or as a rigorous ball. It shares no code with the provers."""
