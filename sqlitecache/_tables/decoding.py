"""A text file's bytes as text, a piece at a time: decoded whole, it could take four times their memory."""

import functools
import io
import re
from collections.abc import Iterator
from typing import TextIO

import chardet

from . import limits
from .limits import FileError, check_limit

_PIECE = 1_000_000  # characters


class Text:
    """Text that decodes from end to end, and is within the limits. Every line ends in a plain newline."""

    def __init__(self, data: bytes, encoding: str | None) -> None:
        self._data, self._encoding = data, encoding or _detect(data)
        try:
            self._check_size()
        except LookupError:
            raise FileError(f"{encoding!r} is not an encoding: try utf-8 or windows-1252") from None
        except UnicodeError:
            raise FileError(
                f"it is not text in {self._encoding}: pass --encoding, or save it as CSV (UTF-8), xlsx or JSON Lines"
            ) from None
        self.head = next(self.pieces(), "")

    def pieces(self) -> Iterator[str]:
        return iter(functools.partial(self._open().read, _PIECE), "")

    def lines(self) -> Iterator[str]:
        for line in iter(functools.partial(self._open().readline, limits.MAX_LINE_CHARS + 1), ""):
            check_limit(len(line), limits.MAX_LINE_CHARS, "characters in a line")
            yield line

    def doubts(self) -> Iterator[str]:
        """Show a sample if the encoding is not Unicode, since detecting those is guesswork."""
        if self._encoding.lower().startswith("utf"):
            return
        for piece in self.pieces():
            if odd := re.search(r"[^\x00-\x7f].{0,20}", piece):
                sample = piece[max(0, odd.start() - 20) : odd.end()].rpartition("\n")[2]
                yield f"The file was read as {self._encoding}. If {sample!r} looks wrong, pass --encoding."
                return

    def _open(self) -> TextIO:
        stream = io.TextIOWrapper(io.BytesIO(self._data), self._encoding)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def _check_size(self) -> None:
        lines = separators = brackets = 0
        for piece in self.pieces():
            lines += piece.count("\n")
            separators += sum(map(piece.count, ",;\t|"))
            brackets += sum(map(piece.count, "[{"))
            check_limit(lines, limits.MAX_LINES, "lines")
            check_limit(separators, limits.MAX_SEPARATORS, "separators")
            check_limit(brackets, limits.MAX_BRACKETS, "opening brackets")


def _detect(data: bytes) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    return (
        chardet.detect(data, encoding_era=era, max_bytes=limits.MAX_BYTES, prefer_superset=True)["encoding"] or "utf-8"
    )
