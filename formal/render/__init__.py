"""Results for people: the terminal, HTML, Markdown, LaTeX, PDF and pictures."""
