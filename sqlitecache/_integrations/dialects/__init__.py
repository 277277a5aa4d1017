"""The providers' wire formats. They do no I/O and know nothing of the cache."""
