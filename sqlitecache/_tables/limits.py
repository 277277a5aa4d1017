"""Sizes past which a file is refused. Those that a quick scan can show are checked before any row is kept."""

MAX_BYTES = 100_000_000  # of a file, and of a workbook once unpacked
MAX_ROWS = 500_000
HEADER_ROWS = 100  # how far down the header may be
# Also of an object in a JSON array, or a text in a workbook. Twice the longest question and answer, for their escapes.
MAX_LINE_CHARS = 10_000_000

# Text files
MAX_COLUMNS = 1000
MAX_LINES = 3_000_000  # blank ones, and those inside a cell, included
MAX_SEPARATORS = 10_000_000  # each makes a value in memory
MAX_BRACKETS = 2_000_000  # each makes a list or an object, several times as large

# Workbooks
MAX_PARTS = 10_000  # of the zip archive
MAX_SHEETS = 100
MAX_XML_ELEMENTS = 5_000_000  # about four to a cell
MAX_XML_ELEMENTS_IN_STYLES = 200_000  # each is far slower to load than a cell
MAX_XML_DEPTH = 100_000  # generous, since a "<" in a comment or in raw text is counted too
MAX_SHARED_TEXTS = 1_000_000
MAX_MERGED_RANGES = 200_000
MAX_CHARS_IN_CELLS = 100_000_000  # a text that is shared or merged counts each time
LAST_SHEET_ROW = 1_048_576  # Excel's own
SHEET_COLUMNS = 100  # those further right are not read

# What reading may cost: a start, a share for each MB of the file, and a ceiling.
CAP_SECONDS = 2, 40, 300
CAP_MEGABYTES = 200, 200, 1000


class FileError(ValueError):
    """A file cannot be read as it is. The message names the cause, and the row if there is one."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(f"row {row}: {message}" if row else message)


def over_limit(limit: int, unit: str, advice: str = "split it into smaller files") -> FileError:
    return FileError(f"it is over the limit of {limit:,} {unit}: {advice}")


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise over_limit(limit, unit)
