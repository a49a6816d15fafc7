"""The flags and the help that several `parlour` commands share."""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from parlour_agents.cli.shared import Parser, add_option_flag
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.play import replay_files

_HELP_WIDTH = 79
_AGENTS = """\
An AGENT is one of these:
  random            plays any legal move
  heuristic         follows hand-written rules of thumb
  ppo               the trained agent that comes with Parlour
  search[:WORLDS]   looks ahead in WORLDS guesses at the hidden cards
  td                our trained agent that looks one move ahead, in Tuxedo
  ismcts[:BUDGET]   Monte Carlo tree search, with BUDGET simulations a move
  FOLDER            a saved agent, such as runs/mine from parlour-train
  llm:MODEL         a language model
  best:AGENT        the exact best response to AGENT, in a small game
  mix:A@0.7,B@0.3   draws the agent A or B for each seat of each game
  MODULE:ATTRIBUTE  an agent in your own Python code"""
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}  # for a flag that takes several values
GAME_HELP = "The game, such as gofish. Name a game in your own code as MODULE:ATTRIBUTE."


def add_command(
    subparsers: Any,
    name: str,
    run: Callable[[argparse.Namespace], int],
    summary: str,
    details: str = "",
    examples: Sequence[str] = (),
    takes_agents: bool = False,
) -> Parser:
    """Add a command. `run` takes its parsed flags, carries it out, and returns the exit status."""
    epilog = []
    if takes_agents:
        epilog.append(_AGENTS)
    if examples:
        lines = [f"  parlour {name} {example}".rstrip() for example in examples]
        epilog.append("\n".join(["For example:", *lines]))
    description = f"{summary}\n\n{textwrap.fill(details, _HELP_WIDTH)}".strip()
    parser: Parser = subparsers.add_parser(name, help=summary, description=description, epilog="\n\n".join(epilog))
    parser.set_defaults(run=run)
    return parser


def add_game_flags(parser: Parser) -> None:
    parser.add_argument("--game", required=True, metavar="NAME", help=GAME_HELP)
    add_option_flag(parser, several=False)


def add_games_flag(parser: Parser, purpose: str) -> None:
    meaning = f"The games {purpose}, each by name or as MODULE:ATTRIBUTE (default: all the installed games)."
    parser.add_argument("--game", metavar="NAME", help=meaning, **SEVERAL)


def add_table_seed_flag(parser: Parser) -> None:
    meaning = "The seed that fixes the deal and the agents' choices (default: a new seed each time)."
    parser.add_argument("--seed", type=int, metavar="S", help=meaning)


def add_llm_flag(parser: Parser) -> None:
    meaning = f"A setting for agents named as llm:MODEL. The settings are {', '.join(LlmSettings.allowed())}."
    parser.add_argument("--llm", action="append", default=[], metavar="NAME=VALUE", help=meaning)


def add_unfinished_flag(parser: Parser) -> None:
    meaning = "Count the unfinished runs of a method too. Without this flag, they are named and left out."
    parser.add_argument("--include-unfinished", action="store_true", help=meaning)


def add_recording_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="Save the game as an animation (.gif), a picture of its last position (.svg), a web page (.html) or a "
        "replay (.json). Without this flag, the game is printed.",
    )
    add("--seat", type=parse_seat, metavar="N", help="Show only what seat N can see (default: show every card).")
    add(
        "--frames",
        type=int,
        default=replay_files.DEFAULT_FRAMES,
        metavar="N",
        help="The largest number of frames in a GIF. A longer game jumps to its end (default: %(default)s).",
    )


def parse_seat(text: str) -> int:
    number = text.strip().lower().removeprefix("player_")
    if not (number.isascii() and number.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a seat such as 0 or player_0, not {text!r}")
    return int(number)
