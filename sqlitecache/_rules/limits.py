"""Sizes past which a request goes to the model uncached."""

MAX_TEXT_CHARS = 1_000_000
MAX_JSON_CHARS = 4_000_000  # of the parameters, and of an answer
MAX_NESTING = 64


class TooLargeError(ValueError):
    """A text, an answer or the parameters are past a limit."""
