"""Import what a user names as `module:attribute`. Never pass this a name that came from a file or a request."""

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
