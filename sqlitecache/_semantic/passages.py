"""Cut an answer into the short passages that are judged one by one, leaving out what needs no judging."""

import itertools
from typing import Any

import regex

from .._rules.details import details_in, fields
from .wording import is_unspaced, length, read

_MOST_PASSAGES = 24
_LAST_PASSAGES = 6  # of an answer that has more
_MOST_FIELDS = 200
_LONGEST = 240  # characters: within the window of small embedders
_SHORTEST = 4  # words: "Of course!" says little without the sentence after it
_LONGEST_LABEL = 3  # words
_LONGEST_ADDRESS = 4  # words: "Good morning Mr Okoye"
_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal}\s|[。！？\n])(?<!\b(?:\p{Lu}\p{Ll}?|Mrs|Sra|\d\d?)\. )")
_PART = regex.compile(rf"(?s).{{1,{_LONGEST}}}(?:\s|$)|.{{1,{_LONGEST}}}")
_CLAUSE_END = regex.compile(r"[\p{Terminal_Punctuation}\n¡¿]+|\s\p{Pd}\s|(?<=\p{Thai})\s")
_MAY_BE_A_NAME = regex.compile(r"\p{Lu}\p{Ll}|\p{Lo}").search  # a capital, or a script that has none
_ENDS_A_SENTENCE = regex.compile(r"(?r)\p{Sentence_Terminal}\s*").match
# "Delivered", 已到账: with a capital, or in a script that has none, even one word may be somebody's status.
_BARE_WORDS = regex.compile(r"(?:\p{Lu}\p{Ll}|\p{Lo}{2}|\p{Lo}\p{M})[\p{L}\p{M} ]*").fullmatch
# An identifier, or a few words without a capital or a stop, which no written reply is unless it speaks to someone.
_LONG_LABEL = regex.compile(r"(?=.*_)[\w.:/-]+\??|(?!.*\b(?:your?|it)\b)\p{Ll}+(?: \p{Ll}+){3,8}").fullmatch
# "The stored answer.", "Reply 3.": it names itself, and says nothing.
_STAND_IN = regex.compile(r"(?i)(?:(?!your? )[a-z']{1,12} ){0,2}(?:answer|reply|response)(?: #?\d+)?[.!]?").fullmatch
# A short value under such a key sorts the question. Under "status" or "plan" it may describe the asker.
_SORTING_KEY = regex.compile(
    r"(?i)(?:^|_)(?:|label|intent|categor(?:y|ie)|class|topic|tag|sentiment|language|lang|confidence|score|priority"
    r"|answer|reply|response|result|text|value|source|model|token)s?$"
).search


def passages(question: str, value: Any) -> list[str]:
    """Return an answer's sentences and short fields. Labels, and what only quotes the question, give none."""
    texts = [(key, _without(question, ends_of(text))) for key, text in itertools.islice(fields(value), _MOST_FIELDS)]
    sentences, short = [], []
    for key, text in texts:
        if not (words := read(text).words) or _STAND_IN(text):
            continue
        if length(tuple(set(words))) > _LONGEST_LABEL and not _LONG_LABEL(text):
            sentences += _sentences(text)
        elif key and (not _SORTING_KEY(key) or any(details_in(text))):
            short.append(f"{key}: {text[:_LONGEST]}".replace("_", " "))
        elif (_ENDS_A_SENTENCE(text) and not _LONG_LABEL(text)) or _BARE_WORDS(text) or any(details_in(text)):
            sentences.append(text[:_LONGEST])
        if len(sentences) > 2 * _MOST_PASSAGES:
            break
    if short and _words(question).issuperset(word for _, text in texts for word in read(text).words):
        return []  # fields that were extracted from the text
    found = sentences + _PART.findall(", ".join(short))
    if len(found) > _MOST_PASSAGES:
        del found[_MOST_PASSAGES - _LAST_PASSAGES : -_LAST_PASSAGES]
    return found


def may_be_a_label(passage: str) -> bool:
    return bool(_BARE_WORDS(passage)) and length(read(passage).words) <= _LONGEST_LABEL


def addresses(question: str, found: list[str]) -> list[str]:
    """Return the short clauses that stand where a writer would address someone, and are not the asker's own words."""
    if not found:
        return []
    first, last = _clauses(found[0]), _clauses(found[-1])
    # After a capital, a closing clause more likely ends a list or an address: "Visa, Maestro", "Mill Road, Leeds".
    closing = [ends[-1] for ends in (first, last) if len(ends) > 1 and not ends[-2].split()[-1].istitle()]
    clauses = first[:-1][:2] + closing
    asked = _words(question)
    return [clause for clause in dict.fromkeys(clauses) if _may_name(clause, asked)]


def _words(question: str) -> set[str]:
    return set(read(ends_of(question)).words)


def _may_name(clause: str, asked: set[str]) -> bool:
    words = read(clause).words
    if not words or length(words) > _LONGEST_ADDRESS or any(map(str.isdigit, clause)):
        return False
    if not _MAY_BE_A_NAME(clause.split(maxsplit=1)[-1]):
        return False
    return not asked.issuperset(words if is_unspaced(words[-1]) else words[-1:])


def _clauses(passage: str) -> list[str]:
    return [clause for clause in map(str.strip, _CLAUSE_END.split(passage)) if clause]


def ends_of(text: str) -> str:
    """Return as much of a text as is read: all of it, or its start and its end."""
    head, tail = _LONGEST * (_MOST_PASSAGES - _LAST_PASSAGES), _LONGEST * _LAST_PASSAGES
    return text if len(text) <= head + tail else f"{text[:head]}\n{text[-tail:]}"


def _without(question: str, text: str) -> str:
    """Return the text without its quotation of the whole question. A word or two is no quotation."""
    question = question.strip()
    is_quoted = question in text and length(read(question).words) >= _LONGEST_LABEL
    return (text.replace(question, "") if is_quoted else text).strip()


def _sentences(text: str) -> list[str]:
    found = [""]
    for sentence in _SENTENCE_END.split(text):
        for part in _PART.findall(sentence):
            if len(found[-1]) < _LONGEST and length(read(found[-1]).words) < _SHORTEST:
                found[-1] += part
            else:
                found.append(part)
    if len(found) > 1 and length(read(found[-1]).words) < _SHORTEST:
        found[-2:] = [found[-2] + found[-1]]
    return [sentence.strip() for sentence in found if sentence.strip()]
