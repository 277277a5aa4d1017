"""Sizes past which a file is refused. Each is checked before the work or the memory that it bounds."""

MAX_BYTES = 100_000_000  # of a file, and of a workbook once unpacked
MAX_ROWS = 500_000
MAX_LINES = 3_000_000  # blank ones, and those inside a cell, included
MAX_SEPARATORS = 10_000_000  # in a text file: each makes a value in memory
MAX_XML_ELEMENTS = 2_000_000  # in a workbook: about four to a cell
MAX_XML_ELEMENTS_IN_STYLES = 200_000  # each is far slower to load than a cell
MAX_MERGED_RANGES = 200_000
MAX_SHEETS = 100
MAX_SHEET_ROWS = 1_048_576  # Excel's own
MAX_COLUMNS = 1000
SHEET_COLUMNS = 100  # those further right are not read
HEADER_ROWS = 100  # how far down the header may be


class FileError(ValueError):
    """A file cannot be read as it is. The message names the cause, and the row if there is one."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(f"row {row}: {message}" if row else message)


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise FileError(f"it is over the limit of {limit:,} {unit}: split it into smaller files")
