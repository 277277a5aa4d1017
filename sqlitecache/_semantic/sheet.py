"""Give an imported answer to mere rewordings of its question, which needs no evidence from the model."""

from collections.abc import Callable

from .lexicon import Lexicon
from .rewording import rewords
from .verdict import NEVER_SERVED, Verdict
from .wording import read

_COMPARED = 5  # of the closest imported questions


def from_sheet(verdict: Verdict, now: float, lexicon: Callable[[], Lexicon]) -> Verdict | None:
    """Return a verdict for the imported question that this one rewords, among the neighbours of another verdict.

    It has no forecast: a model that never saw the sheet can neither audit the hit nor teach anything by it.
    """
    request = verdict.question.request
    rows = [pair for pair in verdict.ranked if pair[1].imported and pair[1].group != NEVER_SERVED][:_COMPARED]
    if not (rows and request.options.rule.max_error):
        return None
    asked = read(request.typed)
    matches = [pair for pair in rows if rewords(asked, read(pair[1].question), pair[0], lexicon())]
    if len({row.value for _, row in matches}) > 1:  # the sheet tells them apart, so only a courtesy is harmless
        bare = lexicon().phrases.without_courtesies(asked).words
        matches = [pair for pair in matches if read(pair[1].question).words == bare]
    if not (live := [pair for pair in matches if pair[1].live_until > now][:1]):
        return None
    chosen = Verdict(verdict.question, ranked=live, groups=[live[0][1].group])
    return chosen.allowed("It rewords an imported question.")
