"""Systems written down: the format, its reader and builder, the check for all sizes, runs and comparisons."""
