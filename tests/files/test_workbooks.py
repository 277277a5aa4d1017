import sys
import zipfile
import zlib
from datetime import UTC, datetime

import openpyxl
import pytest
from click.testing import CliRunner

from sqlitecache._cli import main
from sqlitecache._tables import limits

from ..survival.harness import in_child

HEADER = ["Question", "Answer", "Category", "Valid until"]
SHEET = "xl/worksheets/sheet1.xml"
AMPLE_TIME = 300, 0, 300  # so that a slow machine reaches the limit under test first


@pytest.fixture(autouse=True)
def _ample_time(monkeypatch):
    monkeypatch.setattr(limits, "CAP_SECONDS", AMPLE_TIME)


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    return book


@pytest.fixture
def save(book, tmp_path):
    """Save the workbook, perhaps with a change to the XML of its sheet."""

    def save(change=lambda xml: xml):
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "faq.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed,
        ):
            for name in plain.namelist():
                changed.writestr(name, change(plain.read(name)) if name == SHEET else plain.read(name))
        return tmp_path / "faq.xlsx"

    return save


def test_a_cell_reads_as_the_sheet_shows_it(book, save, load, stored):
    cells = [
        ("08001", "08001", "@"),
        ("08002", 8002, "00000"),
        ("42", 42.0, "General"),
        ("0.3", 0.1 + 0.2, "General"),
        ("2.5%", 0.025, "0.0%"),
        ("$1,234.50", 1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'),
        ("-12.13 €", -12.125, "#,##0.00\\ [$€-407]"),
        ("2031-03-24", datetime(2031, 3, 24), "dd/mm/yyyy"),
        ("TRUE", True, "General"),
    ]
    for row, (shown, value, number_format) in enumerate(cells, 2):
        book.active.cell(row, 1, f"is it {shown}")
        book.active.cell(row, 2, value).number_format = number_format
    load(save())
    assert stored() == {f"is it {shown}": shown for shown, _, _ in cells}


def test_the_table_is_found_behind_notes_and_a_title(book, save, load, stored):
    book.create_sheet("Notes", 0).append(["Read me", "first"])
    sheet = book["Sheet"]
    sheet.append(["Fee?", "Five", "fees", datetime(2031, 3, 4, 10, 30)])
    sheet.move_range("A1:D2", rows=3, cols=1)
    sheet["A1"] = "Our FAQ"
    load(save())
    assert stored("valid_until") == {"Fee?": datetime(2031, 3, 4, 10, 30).astimezone(UTC).isoformat()}


def test_two_sheets_of_questions_need_a_choice(book, save, load, stored):
    book.active.append(["Fee?", "Five"])
    book.copy_worksheet(book.active).title = "Old"
    book["Old"]["B2"] = "Four"
    assert "'Sheet', 'Old'" in load(save(), exit_code=1)
    load(save(), "--sheet", "old")
    assert stored() == {"Fee?": "Four"}


def test_a_merged_cell_belongs_to_each_of_its_rows(book, save, load, stored):
    for row in (["a", "1", "refunds"], ["b", "2"], ["c", "3"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    load(save())
    assert stored("category") == {"a": "refunds", "b": "refunds", "c": None}


def test_an_error_cell_is_no_answer(book, save, load):
    book.active.append(["a", "fine", None, None, "#REF!"])
    book.active.append(["b", "#N/A"])
    assert "row 3: the answer is the spreadsheet error #N/A" in load(save(), exit_code=1)


def test_a_huge_sparse_sheet_is_read(book, save, load, stored):
    book.active.append(["a", "b"])
    book.active["XFD1048576"] = "stray"
    load(save())
    assert stored() == {"a": "b"}


@pytest.mark.parametrize(
    ("filler", "times", "message"),
    [
        (b" ", 101_000_000, "bytes once unpacked"),
        (b" ", 13_000_000, "bytes in one text or tag"),
        (b"<row/>", 1_000_000, "rows, formatted empty ones included"),
        (b"<c/>", 5_000_000, "XML elements"),
        (b"<a>", 100_001, "levels of nested XML"),
        (b"<si></si>", 1_000_001, "different texts"),
        (b'<row r="4000000000"/>', 1, "rows in a sheet"),
        (b'<mergeCell ref="A1:A2"/>', 200_001, "merged cells"),
        (b"<row", 1, "damaged"),
    ],
)
def test_a_hostile_workbook_is_refused(save, load, filler, times, message):
    file = save(lambda xml: xml.replace(b"</sheetData>", filler * times + b"</sheetData>"))
    assert message in load(file, exit_code=1)


def test_a_text_counts_in_each_cell_that_it_is_merged_over(book, save, load):
    book.active.append(["first", "long" * 8000])
    for number in range(3200):
        book.active.append([f"question {number}"])
    merged = b'</sheetData><mergeCells><mergeCell ref="B2:B3202"/></mergeCells>'
    assert "characters in its cells" in load(save(lambda xml: xml.replace(b"</sheetData>", merged)), exit_code=1)


def test_an_archive_of_very_many_parts_is_refused(save, load):
    with zipfile.ZipFile(file := save(), "a") as archive:
        for number in range(10_000):
            archive.writestr(str(number), "")
    assert "10,000 parts" in load(file, exit_code=1)


def test_a_part_that_cannot_be_unpacked_in_pieces_is_refused(save, load):
    with zipfile.ZipFile(file := save(), "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("more", "")
    assert "packed in a way" in load(file, exit_code=1)


def test_a_part_that_hides_behind_a_false_size_is_refused(save, load):
    with zipfile.ZipFile(file := save(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("more", bytes(1000))
        archive.getinfo("more").file_size, archive.getinfo("more").CRC = 10, zlib.crc32(bytes(10))
    assert "damaged" in load(file, exit_code=1)


@pytest.mark.skipif(sys.platform == "win32", reason="the cap needs a timer signal")
def test_a_small_workbook_that_explodes_in_the_parser_is_stopped(save, path):
    # Each name repeats the namespace: a gigabyte in all, and no counted limit is near.
    names = b"".join(b"<b%d/>" % number for number in range(2000))
    explosive = b'<a xmlns="%s">%s</a></sheetData>' % (b"x" * 500_000, names)
    file = save(lambda xml: xml.replace(b"</sheetData>", explosive))
    # A child of the fork server, since a process's peak of memory never falls and the tests' own is high.
    output, peak = in_child(import_and_measure, file, path)
    assert "MB of memory for reading" in output
    assert peak < 700_000_000
    assert not path.exists()


def import_and_measure(file, path):
    import resource

    limits.CAP_SECONDS = AMPLE_TIME
    result = CliRunner().invoke(main, ["import", str(file), "--task", "faq", "--model", "m", "--db", str(path)])
    return result.output, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def test_xml_entities_are_not_expanded(book, save, load):
    book.active.append(["a", "b"])
    file = save(lambda xml: b'<!DOCTYPE worksheet [<!ENTITY e "b">]>' + xml.replace(b"<t>b<", b"<t>&e;<"))
    assert "damaged" in load(file, exit_code=1)
