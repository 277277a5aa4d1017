"""Measure a workbook's zip archive before any XML in it is parsed."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator

from . import limits
from .limits import check_limit

_PIECE = 1_000_000  # bytes
_DIRECTORY_ENTRY = b"PK\x01\x02"
_SHEET = re.compile(rb"<(?:\w+:)?sheet\s")


def check_archive(data: bytes) -> None:
    check_limit(data.count(_DIRECTORY_ENTRY), limits.MAX_PARTS, "parts in its zip archive")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes once unpacked")
        elements = 0
        for part in archive.infolist():
            counts = _count(archive, part)
            elements += counts["elements"]
            check_limit(counts["rows"], limits.HEADER_ROWS + limits.MAX_ROWS, "rows, formatted empty ones included")
            check_limit(elements, limits.MAX_XML_ELEMENTS, "XML elements (about four to a cell)")
            check_limit(counts["merged"], limits.MAX_MERGED_RANGES, "merged cells")
            check_limit(counts["texts"], limits.MAX_SHARED_TEXTS, "different texts")
            check_limit(counts["sheets"], limits.MAX_SHEETS, "sheets")
            if part.filename.endswith("styles.xml"):
                check_limit(counts["elements"], limits.MAX_XML_ELEMENTS_IN_STYLES, "XML elements of styles")


def _count(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Counter[str]:
    counts, rest = Counter[str](), b""
    for piece in _unpacked(archive, part):
        xml, rest = rest + piece, b""
        if (cut := xml.rfind(b"<")) > xml.rfind(b">") and cut > 0:  # a tag that is cut in two waits for its end
            xml, rest = xml[:cut], xml[cut:]
        counts["elements"] += xml.count(b"<") - xml.count(b"</")
        counts["rows"] += xml.count(b"<row") + xml.count(b":row ")
        counts["merged"] += xml.count(b"mergeCell ")
        counts["texts"] += xml.count(b"<si>")
        if part.filename.endswith("workbook.xml"):
            counts["sheets"] += len(_SHEET.findall(xml))
        if part.filename.endswith(".xml"):
            counts["untagged"] = 0 if b"<" in piece else counts["untagged"] + len(piece)
            check_limit(counts["untagged"], limits.MAX_LINE_CHARS, "bytes in one text or tag")
            counts["open"] += xml.count(b"<") - 2 * xml.count(b"</") - xml.count(b"/>")
            check_limit(counts["open"], limits.MAX_XML_DEPTH, "levels of nested XML")
    return counts


def _unpacked(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others are unpacked all at once
        raise zipfile.BadZipFile("a part is packed in a way that xlsx does not allow")
    left = part.file_size
    part.file_size += 1  # zipfile stops here, so one byte more shows whether a false size hides anything
    with archive.open(part) as stream:
        while piece := stream.read(_PIECE):
            left -= len(piece)
            yield piece
    if left:
        raise zipfile.BadZipFile("a part is not the size that it claims")
