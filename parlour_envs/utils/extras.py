"""Tell the user what to install, in place of an import traceback, when an optional dependency is missing."""

import importlib.util


class MissingExtra(ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise `MissingExtra` unless these modules are installed. `purpose` says what needs the pip extra `extra`."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            command = f'pip install ".[{extra}]"'
            raise MissingExtra(f"{purpose} needs {module}. In your copy of Parlour, run: {command}")
