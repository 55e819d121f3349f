"""Where people work: Jupyter, pytest, editors and CI."""
