"""Sizes past which a file is refused, and the error for any file that cannot be read."""

MAX_BYTES = 100_000_000  # of a file, and of a workbook once unpacked
MAX_ROWS = 500_000
HEADER_ROWS = 100  # how far down the header may be
LAST_SHEET_ROW = 1_048_576  # Excel's own


class FileError(ValueError):
    """A file cannot be read as it is. The message names the cause, and the row if there is one."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(f"row {row}: {message}" if row else message)


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise FileError(f"it is over the limit of {limit:,} {unit}: split it into smaller files")
