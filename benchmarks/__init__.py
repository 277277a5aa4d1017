"""Measurements of the cache, beside its peers. Each module's docstring has its command."""
