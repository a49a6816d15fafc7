"""The `parlour` command."""

import sys
from collections.abc import Sequence

from parlour_agents.cli.flags import make_parser, parse
from parlour_agents.cli.shared import run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()

    def command() -> int:
        arguments = parse(parser, sys.argv[1:] if argv is None else argv)
        return arguments.run(arguments)

    return run_command(parser, command)
