"""The store that machines share, on a Redis server. No client leaves this folder."""

from .corrections import Corrections
from .entries import Entries
from .examples import Examples
from .filling import Filling
from .listing import Listing
from .tallies import Tallies
from .upkeep import Upkeep


class RedisStore(Entries, Examples, Corrections, Listing, Tallies, Upkeep, Filling):
    """Each base holds one job, and they share one `Server`."""
