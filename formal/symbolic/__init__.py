"""Normal forms, derivatives, series and signs; the bridges to SymPy and Z3."""
