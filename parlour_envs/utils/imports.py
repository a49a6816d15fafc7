"""Import what a user names as `module:attribute`. Never pass this a name that came from a file or a request."""

import importlib.util
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

_NAME = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def names_code(name: object) -> bool:
    """Whether a name has the form `module:attribute`."""
    return isinstance(name, str) and _NAME.fullmatch(name.strip()) is not None


def _look_in_working_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_named(name: str) -> Any:
    """Import `module:attribute`. The module may be in the working folder, and may be written with its `.py`."""
    _look_in_working_folder()
    return pkgutil.resolve_name(name.strip().replace(".py:", ":"))


def is_importable(name: str) -> bool:
    """Whether `module:attribute` exists, for a module with no dots in its name.

    A module that raises an error as it is imported counts as existing, so that the caller goes on to show that error.
    """
    module, _, attribute = name.strip().partition(":")
    _look_in_working_folder()
    try:
        exists = module in sys.modules or importlib.util.find_spec(module) is not None
        return exists and hasattr(importlib.import_module(module), attribute.partition(".")[0])
    except Exception:
        return True
