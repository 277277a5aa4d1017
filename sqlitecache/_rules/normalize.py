"""Reduce a question to the form that decides whether two texts are the same question.

Each rule removes only what typing adds. Where a difference could carry meaning it is kept,
because two keys for one question cost a model call and one key for two gives a wrong answer.
"""

import re
import textwrap
import unicodedata

import regex

# NFKC would flatten these into their neighbours: 10² to 102, 1½ to 11⁄2.
_NOT_FLATTENED = regex.compile(r"([\p{No}\p{Dt=Super}\p{Dt=Sub}]+)")
# No language stacks this many, and NFKC takes quadratic time to sort them.
PILE_OF_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{64}")
# Joiners, emoji tags and glyph selectors are spelling. The tatweel only stretches a word.
_INVISIBLE = regex.compile(
    r"[[\p{Default_Ignorable_Code_Point}\N{ARABIC TATWEEL}]"
    r"--[\p{Join_Control}\p{Script=Mongolian}\U000e0020-\U000e01ef]]",
    regex.V1,
)
_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"'}
_LOCAL_DIGIT_OR_QUOTE = regex.compile(rf"[[\d{''.join(_QUOTES)}]--[0-9]]", regex.V1)

_INDENTED_LINE = regex.compile(r"\n[ \t]+\S")
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]--\p{M}]"
_IDLE_SPACE = regex.compile(rf" (?!\p{{M}})(?:(?={_UNSPACED})|(?<={_UNSPACED} ))", regex.V1)

# Matched from the end. "5!" is a factorial, so a mark straight after a digit stays.
_CLOSING = regex.compile(r"(?r)(?:(?<!\d)!|(?!!)[\p{Terminal_Punctuation} ])+")
_QUOTED = re.compile(r'"([^"]+)"|«([^«»]+)»|「([^「」]+)」')

# From a sign that case may matter to the end of its word, and on past a number to what may be its unit.
_CASE_MAY_MATTER = re.compile(r"[0-9/\\=_A-Z](?:(?<![A-Z])|(?<=[a-z].))[^ ]*(?:(?<=[0-9]) [^ ]*)*")
_ASCII_RUN = re.compile(r"((?:(?<=[0-9]) )?[!-~]+)")
_CASE_MATTERS = re.compile(
    r"""
      ^\ [A-Za-z]{1,2}(?:ps|h|z|/s)?(?![A-Za-z])  # a unit after a number: 100 Mb
    | \d[-.]?[A-Za-z] | [A-Za-z][-.]?\d           # a code: aB3xQ9
    | [/\\=_]                                     # an address, path or variable
    | [a-z][A-Z](?![a-z]{2})                      # capitals that start no word: AbC, unlike PayPal
    """,
    re.VERBOSE,
)


def normalize(text: str) -> str:
    """Return `text` without the differences of case, width, spacing and end punctuation."""
    if not text.isascii():
        text = plain_characters(text)
    if "\n" in text and _INDENTED_LINE.search(layout := _layout(text)):
        return layout  # pasted code or data, where indentation, case and punctuation all count
    text = " ".join(text.split())
    if not text.isascii():
        text = _IDLE_SPACE.sub("", text).replace("İ", "i")  # lower() would leave a stray dot on it
    text = _lower(_trim(text) or text)
    return text if text.isascii() else _compatible(text)


def plain_characters(text: str) -> str:
    # NFKC can bring out a tatweel, and removing one can let two characters compose.
    text = _compatible(_INVISIBLE.sub("", _compatible(text)))
    return _LOCAL_DIGIT_OR_QUOTE.sub(_ascii_form, text)


def _ascii_form(found: regex.Match[str]) -> str:
    return _QUOTES.get(found[0]) or str(unicodedata.digit(found[0], found[0]))


def _compatible(text: str) -> str:
    if unicodedata.is_normalized("NFKC", text) or PILE_OF_MARKS.search(text):
        return text
    pieces = _NOT_FLATTENED.split(text)
    pieces[::2] = [unicodedata.normalize("NFKC", piece) for piece in pieces[::2]]
    return "".join(pieces)


def _layout(text: str) -> str:
    return textwrap.dedent("\n".join(line.rstrip() for line in text.splitlines())).strip("\n")


def _trim(text: str) -> str:
    text = _trim_marks(text)
    if quoted := _QUOTED.fullmatch(text):
        inner = _trim_marks(quoted[quoted.lastindex or 0])
        if inner and not _QUOTED.fullmatch(inner):
            return inner
    return text


def _trim_marks(text: str) -> str:
    closing = _CLOSING.match(text)
    return (text[: closing.start()] if closing else text).lstrip("¿¡ ")


def _lower(text: str) -> str:
    lowered = text.lower()
    if lowered == text or not _CASE_MAY_MATTER.search(text):
        return lowered
    pieces, done = [], 0
    for found in _CASE_MAY_MATTER.finditer(text):
        start = max(done, text.rfind(" ", done, found.start()))
        pieces.append(text[done:start].lower())
        pieces += [run if _case_matters(run) else run.lower() for run in _ASCII_RUN.split(text[start : found.end()])]
        done = found.end()
    return "".join(pieces) + text[done:].lower()


def _case_matters(piece: str) -> bool:
    return not piece.islower() and piece.isascii() and _CASE_MATTERS.search(piece) is not None
