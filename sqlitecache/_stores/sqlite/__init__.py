"""The store that is one SQLite file. No connection leaves this folder."""

from .contents import Contents
from .corrections import Corrections
from .entries import Entries
from .examples import Examples
from .health import Checks
from .tallies import Tallies
from .upkeep import Upkeep


class SQLiteStore(Entries, Examples, Corrections, Tallies, Upkeep, Checks, Contents):
    """Each base holds one job's SQL, and they share one `Connections`."""
