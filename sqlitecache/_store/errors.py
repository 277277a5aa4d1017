"""The two ways a file can fail."""


class StoreError(Exception):
    """The file is locked, full, damaged or out of reach. To a bot this is a miss."""


class CacheFileError(ValueError):
    """The path does not name a cache that this release can use. The file is left as it is."""


FAULTS = (StoreError, CacheFileError)
"""Once a bot is running, both are misses: the file may be swapped or upgraded under it."""
