import re
import shutil
import subprocess

import pytest

from .bots import HOSTILE, ask

ARABIC = "كيف أسترد أموالي؟"


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def report(run, cache, page):
    def report(*options):
        cache.close()
        run("report", "--output", page, *options)
        return page.read_text(encoding="utf-8")

    return report


def section(html, heading):
    return html.split(f"<h2>{heading}</h2>")[1].split("</section>")[0]


def test_it_lists_top_questions_top_misses_and_what_expires(report, cache, clock):
    for _ in range(3):
        clock.now += 61
        ask(cache, "short-lived", "brief", task="summarize", ttl=60)
        ask(cache, ARABIC, category="refunds")
        ask(cache, "lasting", task="faq", category="opening hours")
    html = report()
    assert f"<bdi>{ARABIC}</bdi>" in section(html, "Top questions")
    assert re.search(r'short-lived.*"n">3<', section(html, "Top misses"), re.DOTALL)
    assert "refunds" in section(html, "About to expire")
    assert "opening hours" not in section(html, "About to expire")


def test_charts_show_each_periods_figures(report, record):
    record(hours_ago=5 * 24, exact=30, new=70, audit_right=19, audit_wrong=1)
    record(semantic=9, new=1)
    html = report()
    assert all(text in html for text in ("30 of 100 requests saved", "9 of 10 requests saved", "1 of 20 wrong (5.0%)"))
    assert "30 of 100" not in report("--since", "24h")


def test_an_empty_cache_has_a_page_too(report):
    assert "No requests in this period" in report()


def test_it_is_private_and_leaves_personal_and_scoped_answers_out(report, cache, page):
    page.touch(mode=0o644)
    for _ in range(3):
        ask(cache, "my balance", "42 euros", answer_type="personal", scope="ana")
        ask(cache, "my address", "5 Mill Lane", scope="ana")
        ask(cache, "my code 77", "UNANSWERABLE", scope="ana")
    assert not re.search("my balance|42 euros|my address|Mill Lane|my code", report())
    assert page.stat().st_mode & 0o777 == 0o600


def test_customers_text_stays_text_and_nothing_is_fetched(report, cache):
    for _ in range(2):
        ask(cache, HOSTILE, HOSTILE, task=HOSTILE, category=HOSTILE)
    html = report()
    assert "&lt;script&gt;" in html
    assert not re.search(r"<script|<link|src=|href=|url\(|[\x1b\u202e]", html)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_reads_it_as_meant(report, cache, page, tmp_path):
    for text in (ARABIC, "怎么退款", HOSTILE) * 2:
        ask(cache, text)
    report()
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [*browser, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=120).stdout
    assert all(f"<td><bdi>{text}</bdi>" in dom for text in (ARABIC, "怎么退款"))
    assert "<script" not in dom


@pytest.mark.parametrize("name", ["cache.db", "cache.db-wal", "link.html", "copy.db", "missing/report.html", "."])
def test_it_never_overwrites_a_cache(run, cache, path, tmp_path, name):
    ask(cache, "hello")
    cache.close()
    (tmp_path / "link.html").symlink_to(path)
    shutil.copy(path, tmp_path / "copy.db")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert len(run("report", "--output", tmp_path / name, exit_code=1).splitlines()) == 1
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
