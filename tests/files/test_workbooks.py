import zipfile
import zlib
from datetime import UTC, datetime

import openpyxl
import pytest

HEADER = ["Question", "Answer", "Category", "Valid until"]
SHEET = "xl/worksheets/sheet1.xml"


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
        (b"<row/>", 1_000_000, "rows, formatted empty ones included"),
        (b'<row r="4000000000"/>', 1, "rows in a sheet"),
        (b"<row", 1, "damaged"),
    ],
)
def test_a_hostile_workbook_is_refused(save, load, filler, times, message):
    file = save(lambda xml: xml.replace(b"</sheetData>", filler * times + b"</sheetData>"))
    assert message in load(file, exit_code=1)


def test_a_part_that_cannot_be_unpacked_in_pieces_is_refused(save, load):
    with zipfile.ZipFile(file := save(), "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("more", "")
    assert "packed in a way" in load(file, exit_code=1)


def test_a_part_that_hides_behind_a_false_size_is_refused(save, load):
    with zipfile.ZipFile(file := save(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("more", bytes(1000))
        archive.getinfo("more").file_size, archive.getinfo("more").CRC = 10, zlib.crc32(bytes(10))
    assert "damaged" in load(file, exit_code=1)


def test_xml_entities_are_not_expanded(book, save, load):
    book.active.append(["a", "b"])
    file = save(lambda xml: b'<!DOCTYPE worksheet [<!ENTITY e "b">]>' + xml.replace(b"<t>b<", b"<t>&e;<"))
    assert "damaged" in load(file, exit_code=1)
