"""Text or LaTeX to one small typed tree, and back. States the obligations of definedness; proves none."""
