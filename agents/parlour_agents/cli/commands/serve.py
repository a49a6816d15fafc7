"""`parlour serve`: play against agents in the browser."""

import argparse
from typing import Any

from parlour_agents.cli.flags import SEVERAL, add_command, add_games_flag
from parlour_envs.core.options import Allowed
from parlour_envs.utils.extras import require


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "serve",
        run,
        "Play a game against agents, in the browser.",
        "This starts a web server that only this machine can reach, and prints its address.",
        examples=["", "--game gofish --agent mine=runs/mine"],
        takes_agents=True,
    )
    add_games_flag(parser, "to offer")
    parser.add_argument(
        "--agent", metavar="[NAME=]AGENT", help="More agents to offer as opponents, beside Parlour's own.", **SEVERAL
    )
    parser.add_argument(
        "--port", type=int, default=8765, metavar="N", help="The port to use, or 0 for any free port (default: 8765)."
    )


def run(arguments: argparse.Namespace) -> int:
    require("play", "The browser table", "starlette", "uvicorn", "markdown")
    from parlour_agents.play.server import serve

    port = Allowed("", int, 0, 65535).check("--port", arguments.port)
    serve(port, arguments.agent, arguments.game)
    return 0
