"""Find the details in an answer that could be somebody's own, in any script, by their form alone."""

from collections.abc import Iterator
from typing import Any

import regex

from .greetings import greeted_names
from .normalize import plain_characters

_FLAGS = regex.VERBOSE | regex.V1
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}"
# Every repeat is bounded or can start only once in a run, so that the time is linear in the text.
_NAME = r"\p{Lu}[\p{L}'.-]{1,30}"
_HOUSE = r"\d{1,5}[A-Za-z]?(?![\w%]|[.,:]\d)"
_ADDRESS = regex.compile(
    rf"""
      \b{_HOUSE},?\ (?:{_NAME}\ ){{1,3}}
        (?:Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Way|Close|Court|Place|Square|Boulevard|Blvd|Terrace|Crescent)\b
    | \b{_HOUSE},?\ (?i:rue|avenue|boulevard|chemin|allée|impasse|quai|đường|phố)\ (?:\p{{Ll}}{{1,3}}[ ']){{0,2}}{_NAME}
    | \b(?:Via|Corso|Plaza|Piazza|(?i:calle|carrer|avenida|av\.|avda\.|paseo|viale|rua|praça|ul\.|ulica|strada|str\.
        |jalan|jl\.|ул\.|улиц[аеу]|проспект|пр\.|вул\.|вулиц[яію]|οδός))
        \ (?:\p{{Ll}}{{1,3}}\ ){{0,2}}(?:{_NAME},?\ (?:\p{{Ll}}{{1,3}}\ )?){{1,3}}(?:(?i:no?|nr|д)[.º]\ ?)?{_HOUSE}
    | \b\p{{Lu}}[\p{{L}}-]{{2,30}}\ ?
        (?i:straße|strasse|str\.|weg|platz|gasse|allee|straat|laan|gracht|gatan|vägen|gade|vej|veien|katu|utca
          |sokak|caddesi)\ (?:No[.:]\ ?)?{_HOUSE}
    | \p{{Han}}{{2}}[路街道巷弄]\ ?\d{{1,5}}\ ?[号號] | \d{{1,2}}丁目[\d-]{{0,9}}
    | \p{{Hangul}}{{2}}[로길]\ \d{{1,4}}(?![\d\p{{Hangul}}%]|[.,:]\d)
    | (?:شارع|خیابان|רחוב)\ (?:\p{{L}}{{2,20}}[,،]?\ ){{1,3}}\d{{1,4}} | \d{{1,4}}\ شارع\ \p{{L}}{{2,20}}
    | (?:ถนน|ซอย)\p{{Thai}}{{0,20}}\ ?\d{{1,4}}
    | \b[A-Z]{{1,2}}\d[A-Z\d]?\ \d[A-Z]{{2}}\b
    """,
    _FLAGS,
)
_EMAIL = regex.compile(r"(?<![\w.+*-])[\w.+*-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}", regex.ASCII)
_FIGURE = regex.compile(
    r"""
      (?P<ordinary>
          (?i:\b(?:answer|reply|response|result|value|version|v)[ _\#-]{0,2}\d[\d.]*+)       # a counter
        | (?<![\d.,])\d\d?[:.h]\d\d\ ?[-–~]\ ?\d\d?[:.h]\d\d(?!\d) | \d\d?:\d\d(?::\d\d)?    # times of day
        | \d{1,3}(?:[.,]\d{1,3})?\ ?% )
    | (?P<ending>(?<=(?:[*•]{2}|[Xx]{4}|ending\ in|ends\ in|ending|尾号|末尾)[ -]?)\d{2,6})  # of a card or a phone
    | (?P<code>(?<![A-Za-z\d])(?:[A-Z]{1,6}-)?(?=\d*+[A-Za-z])(?=[A-Za-z]*+\d)[A-Za-z\d]++ | \b[A-Z]{1,6}-\d++)
    | (?P<groups>(?<![\d.,])\(?\d{1,5}\)?(?:[ /-]\(?\d{2,8}\)?){1,8}(?:[.,]\d\d)?(?![.,]?\d))
    | (?P<number>\d++(?:[.,٫٬]\d++)*+)
    """,
    _FLAGS,
)
_CURRENCY_BEFORE = regex.compile(r"(?r)(?:\p{Sc}|\#|\b(?:USD|EUR|GBP|Rs\.?|Rp))\ ?")
_CURRENCY_AFTER = regex.compile(r"\ ?(?:\p{Sc}|[元円원]|USD|EUR|GBP|dollars|euros|pounds|zł|kr\b|руб|ريال|درهم|บาท)")
_QUANTITY = regex.compile(r"\d{1,4}(?:[a-z]+|[A-Z]{1,3}[a-z]*)|[a-z]?[A-Z]?[a-z]+\d{1,4}")  # 128GB, 24hrs, iPhone15
_CENTS = regex.compile(r"[.,٫]\d\d$")
_YEAR = regex.compile(r"(?:19|20)\d\d")
_PIECE = regex.compile(rf"\d+|[{_UNSPACED}]|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_DIGIT = regex.compile(r"\d")
_DIGITS = regex.compile(r"\d+")
_OWN_FIELD = regex.compile(
    r"""(?:(?:first|last|full|given|family|user|customer|client|patient|passenger|guest)[ _-]?name|name|surname
    |customer|recipient|address|street|balance|(?:order|customer|user|account|ticket|booking)[ _-]?(?:id|number|no))""",
    _FLAGS | regex.IGNORECASE,
)
_IDENTIFIER = regex.compile(r"[a-z]+(?:[_.-][a-z]+)+")
_SHORTEST_CODE = 6
_SHORTEST_PHONE = 7
_LONGEST_FIELD = 100


def foreign_details(question: str, value: Any) -> frozenset[str]:
    """Return the details in a JSON answer that its question lacks, each in one spelling however it was written."""
    return lacking(question, (detail for key, text in fields(value) for detail in details_in(text, key)))


def foreign_names(question: str, value: Any) -> frozenset[str]:
    """Return those foreign details that are a greeted name."""
    return lacking(question, (name for _, text in fields(value) for name in greeted_names(plain_characters(text))))


def fields(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string, number and truth value of a JSON value as text, with the key that it is under."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from fields(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from fields(item, key)
    elif isinstance(value, float):
        yield key, f"{value:.1f}" if abs(value) < 10 else f"{value:.2f}"  # a score, or a sum whose zero JSON drops
    elif value is not None:
        yield key, str(value).lower() if isinstance(value, bool) else str(value)


def details_in(text: str, key: str = "") -> Iterator[str]:
    if not text.isascii():
        text = plain_characters(text)
    if key and _OWN_FIELD.fullmatch(key) and len(text) <= _LONGEST_FIELD and not _IDENTIFIER.fullmatch(text):
        yield text
    yield from greeted_names(text)
    if "@" in text:
        yield from _EMAIL.findall(text)
    if _DIGIT.search(text):
        yield from _ADDRESS.findall(text)
        for found in _FIGURE.finditer(text):
            yield from _telling(found)


def lacking(question: str, details: Iterator[str]) -> frozenset[str]:
    """Return the details that the question holds neither whole nor piece by piece."""
    found = set(details)
    if not found:
        return frozenset()
    question = plain_characters(question)
    asked = {*_pieces(question), *(_spelling(figure[0]) for figure in _FIGURE.finditer(question))}
    return frozenset(_spelling(detail) for detail in found if not asked.issuperset(_pieces(detail))) - asked


def _telling(found: regex.Match[str]) -> list[str]:
    text, digits = found[0], sum(map(str.isdigit, found[0]))
    match found.lastgroup:
        case "ending":
            return [text]
        case "code" if digits > 1 and len(text) >= _SHORTEST_CODE and not _QUANTITY.fullmatch(text):
            return [text]
        case "groups":
            groups = _DIGITS.findall(text)
            is_range = len(groups) == 2 and all(group.endswith("0") or _YEAR.fullmatch(group) for group in groups)
            if _CENTS.search(text) or (digits >= _SHORTEST_PHONE and not is_range and not text.endswith(" 000")):
                return [text]
            is_one_number = all(len(group) == 3 for group in groups[1:]) and text == " ".join(groups)
            return [number for number in (["".join(groups)] if is_one_number else groups) if _is_exact(number)]
        case "number" if _is_exact(text) or (digits > 2 and not text.endswith("0") and _is_money(found)):
            return [text]
    return []


def _is_exact(number: str) -> bool:
    """Whether a number has cents, or is too long and uneven to be a limit, a count or a year."""
    if _CENTS.search(number):
        return not number.endswith("00") or _is_exact(number[:-3])
    digits = "".join(_DIGITS.findall(number))
    return len(digits) > 3 and len(digits.rstrip("0")) > 2 and not _YEAR.fullmatch(number)


def _is_money(found: regex.Match[str]) -> bool:
    before = _CURRENCY_BEFORE.match(found.string, 0, found.start())
    return bool(before or _CURRENCY_AFTER.match(found.string, found.end()))


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(text.casefold())


def _spelling(detail: str) -> str:
    if "@" in detail:
        return detail.casefold()
    return "".join(_pieces(detail.removesuffix(".00").removesuffix(",00")))
