"""The `parlour` command. To add a command, give it a file in `commands/`, and list it in `parser.py`."""

import sys
from collections.abc import Sequence

from parlour_agents.cli.parser import make_parser, parse
from parlour_agents.cli.shared import run_command


def main(argv: Sequence[str] | None = None) -> int:
    """Run `parlour` with these arguments, or with the process's own, and return the exit status."""
    parser = make_parser()

    def command() -> int:
        arguments = parse(parser, sys.argv[1:] if argv is None else argv)
        return arguments.run(arguments)

    return run_command(parser, command)
