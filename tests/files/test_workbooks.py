import re
import zipfile
import zlib
from datetime import UTC, datetime, time, timedelta

import openpyxl
import pytest

HEADER = ["Question", "Answer", "Category", "Valid until"]
SHEET = "xl/worksheets/sheet1.xml"
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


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
        ("5 days", 5, 'General" days"'),
        ("6 days", 6, "0\\ \\d\\a\\y\\s"),
        ("7 days", "7", '@" days"'),
        ("8; or more", 8, '0"; or more"'),
        ("9%", 9, '0"%"'),
        ("Free", 0, '"$"0;-"$"0;"Free"'),
        ("3 owed", -3, '0" due";0" owed"'),
        ("-4.00", -4, "0.00;[Red]0.00"),
        ("$11.00", 11, ACCOUNTING),
        ("$(12.00)", -12, ACCOUNTING),
        ("$-", 0, ACCOUNTING),
        ("ask us", "ask us", ACCOUNTING),
        ("123456789012", 123456789012, "0.00E+00"),
        ("17:30", time(17, 30), "h:mm AM/PM"),
    ]
    for row, (shown, value, number_format) in enumerate(cells, 2):
        book.active.cell(row, 1, f"is it {shown}")
        book.active.cell(row, 2, value).number_format = number_format
    load(save())
    assert stored() == {f"is it {shown}": shown for shown, _, _ in cells}


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        (1.5, "# ?/?"),
        (1.5, "0/100"),
        (5551234, "000-0000"),
        (5000, '0,"k"'),
        (5, '[=1]0" day";0" days"'),
        (5, ";;;"),
        (timedelta(hours=36), "[h]:mm"),
        (time(17, 30), 'hh:mm" Uhr"'),
        (datetime(2031, 3, 5), "d-mmm"),
        (datetime(2031, 3, 5), '"until "dd/mm/yyyy'),
    ],
)
def test_a_format_that_cannot_be_copied_is_refused_where_it_matters(book, save, load, value, number_format):
    book.active.append(["a", "fine", None, None, value])
    book.active.append(["b", value])
    book.active["E2"].number_format = book.active["B3"].number_format = number_format
    assert "row 3: the answer has a format that cannot be copied in cell B3" in load(save(), exit_code=1)


def test_a_regional_date_is_not_taken_for_a_number(book, save, load):
    book.active.append(["When?", 47931])
    book.active["B2"].number_format = "0"
    book.active["B2"]._style.numFmtId = 31
    assert "in cell B2" in load(save(), exit_code=1)


def test_a_deadline_is_read_whatever_its_format(book, save, load, stored):
    book.active.append(["a", "b", None, datetime(2031, 3, 4, 10, 30)])
    book.active["D2"].number_format = '"until "d-mmm'
    load(save())
    assert stored("valid_until") == {"a": datetime(2031, 3, 4, 10, 30).astimezone(UTC).isoformat()}


@pytest.mark.parametrize("place", ["A2", "B2", "C2", "D2", "E2", "F2", "E1"])
def test_a_formula_with_no_saved_value_is_refused(book, save, load, path, place):
    book.active["E1"], book.active["F1"] = "Scope", "Answer type"
    book.active.append(["My balance?", "Five", "account", None, "ann", "personal"])
    book.active[place] = "=G2"
    assert f"is a formula with no saved value in cell {place}" in load(save(), exit_code=1)
    assert not path.exists()


@pytest.mark.parametrize(
    ("cell", "calculated", "category"),
    [
        ('t="str"><f>G2</f><v>fees</v>', False, "fees"),
        ('t="str"><f>G2</f><v></v>', True, None),
        ("><f>G2</f><v>0</v>", True, "0"),
        ("><f>G2</f><v>0</v>", False, "refused"),
        ('t="str"><f>G2</f>', True, "refused"),
    ],
)
def test_a_formula_reads_as_its_saved_value(book, save, load, stored, cell, calculated, category):
    book.active.append(["a", "b", "=G2", None, "=G2"])  # the last is in a column that is not read
    book.calculation.fullCalcOnLoad = not calculated
    file = save(lambda xml: re.sub(rb'<c r="C2".*?</c>', f'<c r="C2" {cell}</c>'.encode(), xml))
    if category == "refused":
        assert "no saved value in cell C2" in load(file, exit_code=1)
    else:
        load(file)
        assert stored("category") == {"a": category}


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
