"""Reading the files and values that people write, in the forms in which they really save and type them."""

import codecs
import json
import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from parlour_envs.core.options import brief
from parlour_envs.errors import InputError

LARGEST_TOML = 1 << 20
LARGEST_JSON = 64 << 20
DEEPEST_KEY = 32
# TOML's strings and comments. A closing quote is optional, so that no text is read twice.
_NOT_KEYS = re.compile(
    r""""{3}(?:[^"\\]|\\.|"{1,2}(?!"))*+(?:"{3,5})?|"(?:[^"\\\n]|\\.)*+"?|#[^\n]*"""
    r"|'{3}(?:[^']|'{1,2}(?!'))*+(?:'{3,5})?|'[^'\n]*+'?",
    re.DOTALL,
)
_BOOLEANS = re.compile(rf"{_NOT_KEYS.pattern}|(?<![\w-])((?i:true|false))(?![\w-])", re.DOTALL)
_TOO_DEEP = re.compile(rf"(?:\.[^.=,\n]*+){{{DEEPEST_KEY}}}")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MB.")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return re.sub("\r\n?", "\n", text)


def read_json(path: Path) -> Any:
    text = read_text(path, LARGEST_JSON)
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is cut short or is not JSON: {error}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None


def normalize_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _parse_toml(text: str) -> dict[str, Any]:
    if _TOO_DEEP.search(_NOT_KEYS.sub("s", text)):  # the parser's time and memory grow with the square of the depth
        raise RecursionError
    return tomllib.loads(text)


def _tidy_table(table: dict[str, Any], path: Path, verbatim: Collection[str] = ()) -> dict[str, Any]:
    tidy: dict[str, Any] = {}
    for key, value in table.items():
        if normalize_key(key) in tidy:
            raise InputError(f"{path} sets {normalize_key(key)!r} twice.")
        tidy[normalize_key(key)] = (
            _tidy_table(value, path) if isinstance(value, dict) and normalize_key(key) not in verbatim else value
        )
    return tidy


def read_toml(path: Path, verbatim: Collection[str] = ()) -> dict[str, Any]:
    """A TOML file, with its keys in lower case, except inside the `verbatim` tables."""
    text = read_text(path, LARGEST_TOML).replace("\N{NO-BREAK SPACE}", " ")
    text = _BOOLEANS.sub(lambda found: found[0] if found[1] is None else found[1].lower(), text)
    try:
        try:
            document = _parse_toml(text)
        except ValueError as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        return _tidy_table(document, path, verbatim)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply: a key may have up to {DEEPEST_KEY} parts.") from None


def parse_value(text: str) -> Any:
    """What someone means by `3`, `1e6`, `True`, `none`, `0.3,1`, `[[1, 2]]` or a bare word."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    listed = text.replace("(", "[").replace(")", "]")
    for form in (listed, f"[{listed}]"):
        try:
            return _parse_toml(f"value = {form}")["value"]
        except (ValueError, RecursionError):
            continue
    if re.fullmatch(r"\.\d+", text):
        return float(text)
    return [parse_value(part) for part in text.split(",")] if "," in text else text


def parse_assignments(assignments: Iterable[str], flag: str) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"{flag} needs NAME=VALUE, not {brief(assignment)}.")
        values[normalize_key(name)] = parse_value(value)
    return values
