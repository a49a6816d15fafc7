"""Commands that are printed for someone to paste."""

import re
import shlex
import sys
from collections.abc import Iterable


def _for_windows(word: str) -> str:
    """In double quotes, which both cmd and PowerShell take."""
    if re.fullmatch(r"[\w.:\\/=+-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def command_line(words: Iterable[object]) -> str:
    quote = _for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)
