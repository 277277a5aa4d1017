from datetime import UTC, datetime

import pytest

from sqlitecache._tables import limits
from sqlitecache._tables.columns import NAMES
from sqlitecache._tables.reader import TableFile, read

FAQ = {"Où est ma commande ?": "Elle a été expédiée, déjà.", "Postcode?": "08001"}
PLAIN = 'question,answer\nOù est ma commande ?,"Elle a été expédiée, déjà."\nPostcode?,08001\n'
SEMICOLONS = "question;answer\nOù est ma commande ?;Elle a été expédiée, déjà.\nPostcode?;08001\n"
SPELLINGS = {
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=~\n" + SEMICOLONS.replace(";", "~"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "header case and spaces": PLAIN.replace("question,answer", " Question , ANSWER "),
    "title": '"Our" FAQ, 2031\nExported by: support\n\n' + PLAIN,
    "empty rows": PLAIN.replace("\nPost", "\n\n  \n,\nPost") + ",\n\n",
    "space after separator": PLAIN.replace("?,", "?, "),
    "trailing separator": SEMICOLONS.replace("\n", ";\n"),
    "two files joined": PLAIN.replace("\nPost", "\nquestion,answer\nPost"),
    "separate accents": PLAIN.replace("é", "e\u0301"),
    "json array": '[{"Question": "Où est ma commande ?", "Answer": "Elle a été expédiée, déjà."},\n'
    ' {"answer": "08001", "question": "Postcode?", "id": 7}]',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(load, write, stored, spelling):
    load(write(SPELLINGS[spelling]))
    assert stored() == FAQ


def test_tab_separated_text_may_have_bare_quotation_marks(load, write, stored):
    load(write('question\tanswer\n"Pending" means what?\tNot paid yet\n', "faq.tsv"))
    assert stored() == {'"Pending" means what?': "Not paid yet"}


def test_a_guessed_encoding_is_shown_and_can_be_named(load, write, stored):
    assert "pass --encoding" in load(write(PLAIN.encode("cp1252")))
    assert "--encoding" not in load(write(PLAIN.encode("cp850")), "--encoding", "cp850")
    assert stored() == FAQ


def test_a_pasted_category_has_plain_spaces(load, write, stored):
    load(write("question,answer,category\nFee?,Five,card\xa0fees\n"))
    assert stored("category") == {"Fee?": "card fees"}


def test_columns_can_have_other_names(load, write, stored):
    file = write("Frage;Antwort;Thema\nWo?;Hier\n")
    assert "'Frage', 'Antwort', 'Thema'" in load(file, exit_code=1)
    assert "not read: 'Thema'" in load(file, "--column", "question=frage", "--column", "answer=Antwort")
    assert stored() == {"Wo?": "Hier"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("question,answer\n", "no rows"),
        ("Title\n\nquestion,answer\na,b\nFee?,Five, or ten\n", "row 5: it has 3 cells and the header 2"),
        ('question,answer\n"two\nlines",b\nc,"never closed\nd,e\n', "row 3: a quotation mark"),
        ("question,answer,Answer\na,b,c\n", "two columns are named"),
        ("question,answer,answer type\na,b,secret\n", "row 2: answer_type must be one of"),
        ('{"question": "a", "answer": "b"}\n\n{"question": "c", "ans', "row 3: it is not JSON"),
        ('{"question": "a", "answer": "b"}\n{"question": "c"}', "row 2: it needs columns"),
        ('{"question": "a", "answer": "b"}\n7', "row 2: it is not an object"),
        ('{"question": "a", "answer": NaN}', "row 1: the answer has NaN"),
        ('{"question": ["a"], "answer": "b"}', "row 1: the question must be text"),
        ('{"question": "a", "answer": ' + "[" * 100 + "]" * 100 + "}", "row 1: the answer is nested"),
        ('{"question": "a", "answer": ' + "[" * 200_000, "row 1: its JSON is nested"),
        ('[{"question": "a", "answer": "b"} {"question": "c"}]', "row 1: it is not JSON (Expecting ','"),
        ('[{"question": "a", "answer": "b"},\n{"question": "c", "ans', "row 2: it is not JSON"),
        ('[{"question": "a", "answer": "b"}]\n[{"question": "c", "answer": "d"}]', "follows the closing ]"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "save it as xlsx"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_file_names_the_cause_and_makes_no_cache(load, write, path, content, message):
    (line,) = load(write(content), exit_code=1).splitlines()
    assert "faq.csv: " in line
    assert message in line
    assert not path.exists()


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_a_file_past_a_limit_is_refused(load, write, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    assert "over the limit of 1 " in load(write(PLAIN), exit_code=1)


@pytest.mark.parametrize(
    ("start", "row", "end"), [("question,answer\n", "a,b\n", ""), ("", '{"a"\n', ""), ("[", '{"a":1},', "{}]")]
)
def test_a_huge_file_is_refused_for_its_size(load, write, path, start, row, end):
    assert "over the limit of 500,000 rows" in load(write(start + row * 500_001 + end), exit_code=1)
    assert not path.exists()


def dated(*dates):
    return "question;answer;Valid until\n" + "".join(f"q{n};a;{date}\n" for n, date in enumerate(dates))


def local(*moment):
    return datetime(*moment).astimezone(UTC).isoformat()


@pytest.mark.parametrize(
    "date",
    [
        "2031-03-24",
        "24/03/2031",
        "3/24/2031",
        "24.3.31",
        "2031/3/24",
        "24 Mar 2031",
        "March 24th, 2031",
        "March 24,2031",
        "2031年3月24日",
        "47931",
        "20310324",
    ],
)
def test_a_day_in_any_spelling_ends_as_it_begins(load, write, stored, date):
    load(write(dated(date)))
    assert stored("valid_until") == {"q0": local(2031, 3, 24)}


@pytest.mark.parametrize(
    "moment",
    [
        "2031-03-24T10:00:00Z",
        "2031-03-24 15:30+0530",
        "24 Mar 2031 12:00 GMT+2",
        "3/24/2031 10:00 AM UTC",
        "1932112800",
    ],
)
def test_a_moment_keeps_its_zone(load, write, stored, moment):
    load(write(dated(moment)))
    assert stored("valid_until") == {"q0": "2031-03-24T10:00:00+00:00"}


def test_day_and_month_are_never_guessed(load, write, stored):
    assert "row 2: the valid_until '03/04/2031' could have" in load(write(dated("03/04/2031")), exit_code=1)
    assert "but the month first" in load(write(dated("24/03/2031", "03/24/2031")), exit_code=1)
    load(write(dated("03/04/2031")), "--date-order", "mdy")
    assert stored("valid_until")["q0"] == local(2031, 3, 4)
    load(write(dated("03/04/2031", "24/03/2031")))
    assert stored("valid_until")["q0"] == local(2031, 4, 3)


@pytest.mark.parametrize(
    "moment",
    [
        "24.03.2031 17.30",
        "24.3.2031, 17.30.00",
        "2031-03-24T17.30",
        "24 Mar 2031 at 5.30pm",
        "24/03/2031 17h30",
        "24.03.2031 - 17:30",
        "Mon, 24/03/2031 17:30",
        "Mon Mar 24 17:30:00 2031",
        "20310324T1730",
    ],
)
def test_a_time_keeps_its_minutes(load, write, stored, moment):
    load(write(dated(moment)))
    assert stored("valid_until") == {"q0": local(2031, 3, 24, 17, 30)}


@pytest.mark.parametrize("time", ["17:30", "17.30", "17.30.00", "17h30", "5:30 PM"])
def test_a_log_may_have_the_day_and_the_time_in_two_columns(write, time):
    (record,) = read(TableFile(write(f"date;time;text;label\n24.03.2031;{time};a;b\n")), NAMES).records
    assert record.time.isoformat() == local(2031, 3, 24, 17, 30)


def test_a_weekday_does_not_settle_the_order(load, write):
    assert "--date-order" in load(write(dated("Thu 03/04/2031")), exit_code=1)


@pytest.mark.parametrize(
    "date",
    [
        *("soon", "9" * 80, "March 2031", "24 March", "2031", "30", "2031-24-03", "1 Mar 2031 9:00 CST", "2031-W12"),
        *("24.03.2031 17.5", "24.03.2031 17,30", "2031-03-24 17-30-00", "2031-03-24+01:00", "17:00 UTC 03/04/2031"),
        *("24-26 Mar 2031", "24-26 Mar", "Mar 24.2031", "2031-03-24 09:00-17:00"),
    ],
)
def test_half_a_date_is_refused(load, write, date):
    assert f"row 2: the valid_until {date!r} is not a full date" in load(write(dated(date)), exit_code=1)


def test_the_last_day_of_9999_means_never(load, write, stored):
    load(write(dated("9999-12-31")))
    assert stored("valid_until")["q0"].startswith("3000")
