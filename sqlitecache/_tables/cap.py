"""Stop reading a file that costs far more than its size warrants.

Counting cannot foresee all that a workbook can make its parser do, so the cost itself is watched.
"""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator

from . import limits

_INTERVAL = 0.02  # seconds of processor time
_ADVICE = "copy its rows into a new, smaller file"


@contextlib.contextmanager
def capped(file_bytes: int) -> Iterator[None]:
    """Raise `FileError` inside the block once it has used too much processor time or memory."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield  # no timer can interrupt it, so the counted limits stand alone
        return
    seconds, megabytes = (
        min(round(start + share * file_bytes / 1e6), ceiling)
        for start, share, ceiling in (limits.CAP_SECONDS, limits.CAP_MEGABYTES)
    )
    deadline, highest = time.thread_time() + seconds, _peak_megabytes() + megabytes

    def check(*_: object) -> None:
        if time.thread_time() > deadline:
            raise limits.over_limit(seconds, "seconds for reading a file of its size", _ADVICE)
        if _peak_megabytes() > highest:
            raise limits.over_limit(megabytes, "MB of memory for reading a file of its size", _ADVICE)

    previous = signal.signal(signal.SIGPROF, check)
    timer = signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *timer)
        signal.signal(signal.SIGPROF, previous or signal.SIG_IGN)  # by default, a late tick would end the process
        check()  # a parser may have caught the error, or turned it into one of its own


def _peak_megabytes() -> float:
    import resource  # Windows has none

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
