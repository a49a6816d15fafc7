"""`parlour check`: test a game."""

import argparse
import warnings
from typing import Any

from parlour_agents.cli.flags import GAME_HELP, SEVERAL, add_command
from parlour_agents.cli.shared import add_option_flag
from parlour_agents.formats.documents import parse_assignments
from parlour_envs import find_game
from parlour_envs.testing import Unchecked, check_game


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "check",
        run,
        "Test a game that you have written.",
        "This plays random games, and checks what every Parlour game must do. For example, the same seed must give "
        "the same game, and no seat may see another seat's hidden cards.",
        examples=["--game my_module:GAME"],
    )
    parser.add_argument("--game", required=True, metavar="NAME", help=f"{GAME_HELP} You may name several.", **SEVERAL)
    add_option_flag(parser)
    parser.add_argument(
        "--no-chance",
        action="store_true",
        help="Say that the game has no shuffles or dice, so that every seed is meant to give the same game.",
    )


def run(arguments: argparse.Namespace) -> int:
    games = [find_game(name) for name in arguments.game]
    options = parse_assignments(arguments.option, "--option")
    status = 0
    for game in games:
        try:
            # The printed report already lists what could not be checked.
            with warnings.catch_warnings(action="ignore", category=Unchecked):
                print(check_game(game, [options] if options else [], chance=False if arguments.no_chance else None))
        except AssertionError as failure:
            print(failure)
            status = 1
    return status
