"""Goals, evidence and verdicts: the one place where evidence becomes a verdict."""
