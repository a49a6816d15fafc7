"""Quote a command, so that a user can paste it into their shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def _quote_for_windows(word: str) -> str:
    """Use double quotes, which both cmd and PowerShell accept. Backslashes before a quote must be doubled."""
    if re.fullmatch(r"[\w.:\\/=+-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def command_line(words: Iterable[object]) -> str:
    """Join these words into a command for this system's shell."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)
