"""One line, and no import traceback, when an optional part of Parlour is not installed."""

import importlib.util


class MissingExtra(ImportError):
    """The message holds the command that installs it."""


def require(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            command = f'pip install ".[{extra}]"'
            raise MissingExtra(f"{purpose} needs {module}. In your copy of Parlour, run: {command}")
