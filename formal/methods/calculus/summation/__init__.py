"""Sums, series and products. The ways in are `sums`, `infinite_sums`, `products` and `recurrences`."""
