"""The schedule of methods, citations, the cache, `derive` and repairs."""
