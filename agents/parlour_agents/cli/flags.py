"""The flags of the `parlour` commands."""

import argparse
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlour_agents.cli import commands
from parlour_agents.cli.shared import Parser, add_option_flag, add_scale_flags, add_workers_flag
from parlour_agents.formats.documents import tidy_key
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.play import replay_files
from parlour_envs import GAMES, find_game
from parlour_envs.utils.imports import names_code

AGENT = (
    "random, heuristic, ismcts[:BUDGET], ppo, search[:WORLDS], a saved agent's folder, llm:MODEL, best:AGENT, "
    "or module:attribute"
)
LLM = f"a setting of language models: {', '.join(LlmSettings.allowed())}"
GAME = "a name, or module:attribute"


def _seat(text: str) -> int:
    number = text.strip().lower().removeprefix("player_")
    if not (number.isascii() and number.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a seat such as 0 or player_0, not {text!r}")
    return int(number)


def make_parser() -> Parser:
    parser = Parser(prog="parlour", description="Play, watch and rank Parlour's games and agents.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Any, meaning: str, one_game: bool = False) -> Any:
        made = subparsers.add_parser(run.__name__.removeprefix("run_"), help=meaning, description=meaning)
        made.set_defaults(run=run)
        if one_game:
            made.add_argument("--game", required=True, metavar="NAME", help=GAME)
            made.add_argument("--seed", type=int, default=0 if run is commands.run_match else None, metavar="S")
            add_option_flag(made, several=False)
            made.add_argument("--llm", action="append", default=[], metavar="NAME=VALUE", help=LLM)
        return made

    command(commands.run_games, "list the games, their players and options")

    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    each = command(commands.run_check, "test that a game keeps the rules that every game must")
    each.add_argument("--game", required=True, metavar="NAME", help=GAME, **many)
    add_option_flag(each)
    each.add_argument("--no-chance", action="store_true", help="the game is meant to be the same for every seed")

    each = command(commands.run_compile, "compile games and their agents now, as when building an image")
    each.add_argument("--game", metavar="NAME", help=f"{GAME} (default: all)", **many)
    add_workers_flag(each)

    each = command(commands.run_match, "say which agent is better, from duplicate deals", one_game=True)
    each.add_argument("agents", nargs="+", metavar="[NAME=]AGENT", help=f"{AGENT}; or 'runs/a/*' for several runs")
    each.add_argument("--deals", type=int, metavar="N", help="default: as many as take a few seconds")
    each.add_argument("--json", action="store_true", help="print the result as JSON")
    for kind, what in (("markdown", "the table"), ("latex", "the table"), ("csv", "the score on every deal")):
        each.add_argument(f"--{kind}", nargs="?", const="-", metavar="FILE", help=f"write {what}, or print it")
    each.add_argument("--transcript", type=Path, metavar="FILE", help="write a language model's prompts and replies")
    add_scale_flags(each)

    each = command(commands.run_exploitability, "say how far agents are from perfect, in a small game")
    each.add_argument("--game", required=True, metavar="NAME", help=GAME)
    add_option_flag(each, several=False)
    each.add_argument("agents", nargs="+", metavar="[NAME=]AGENT", help="as for match, but no language model")
    each.add_argument("--samples", type=int, metavar="N", help="in each state, for an agent with no `probabilities`")
    each.add_argument("--seed", type=int, default=0, metavar="S", help="of those samples")
    each.add_argument("--json", action="store_true", help="print the result as JSON")

    each = command(commands.run_leaderboard, "rank agents on frozen suites, and write a static site")
    each.add_argument("--out", type=Path, default=Path("site"), metavar="DIR")
    each.add_argument("--game", metavar="NAME", help=f"{GAME} (default: all)", **many)
    each.add_argument(
        "--suite", type=Path, metavar="FILE", help="a suite of your own; or one of ours, as tuxedo-v1 or v1", **many
    )
    each.add_argument(
        "--agent", metavar="[NAME=]AGENT", help="an agent to enter beside ours; or 'runs/a/*' for a method", **many
    )
    each.add_argument("--results", type=Path, metavar="DIR", help="where results are kept (default: results/ in --out)")
    add_scale_flags(each, workers=min(8, os.cpu_count() or 1))

    each = command(commands.run_curves, "draw learning curves, with a band over each method's runs")
    each.add_argument("agents", nargs="+", metavar="[NAME=]RUNS", help="a run's folder, or 'runs/a/*' for several")
    each.add_argument("--out", type=Path, default=Path("curves.pdf"), metavar="FILE", help=".pdf, .svg or .png")
    each.add_argument("--x", type=str.lower, choices=("steps", "seconds"), default="steps")
    each.add_argument("--y", type=str.lower, choices=("payoff", "wins", "exploitability"), default="payoff")
    each.add_argument("--against", metavar="NAME", help="random or heuristic (the default, where there is one)")

    each = command(commands.run_play, "play in the terminal", one_game=True)
    each.add_argument("--opponents", metavar="AGENT", help=f"{AGENT} (default: ppo, where there is one)", **many)
    each.add_argument("--seat", type=_seat, default=0, metavar="N")

    each = command(commands.run_serve, "play in the browser")
    each.add_argument("--port", type=int, default=8765, metavar="N")
    each.add_argument("--game", metavar="NAME", help=f"{GAME} (default: all)", **many)
    each.add_argument("--agent", metavar="[NAME=]AGENT", help="an agent to offer beside ours", **many)

    watch, replay = (
        command(commands.run_watch, "record a game between agents", one_game=True),
        command(commands.run_replay, "check and show a saved game"),
    )
    watch.add_argument(
        "agents", nargs="*", metavar="AGENT", help="one for every seat, or one each (default: ppo, where there is one)"
    )
    replay.add_argument("file", type=Path, metavar="FILE")
    replay.add_argument("--game", metavar="NAME", help="module:attribute, for a game that is not installed")
    for each in (watch, replay):
        each.add_argument(
            "--out", type=Path, metavar="FILE", help=f"{', '.join(replay_files.FORMATS)} (default: print it)"
        )
        each.add_argument("--seat", type=_seat, metavar="N", help="show one seat's view")
        each.add_argument(
            "--frames", type=int, default=replay_files.DEFAULT_FRAMES, metavar="N", help="the most in a GIF"
        )
    return parser


def _one_flag_each(words: Sequence[str]) -> list[str]:
    """`--option a=1 b=2` as two flags, and `--llm` likewise. Only its name sets `b=2` apart from a labelled agent."""
    names = {"--llm": set(LlmSettings.allowed())}
    if "--option" in words:
        for flag, name in itertools.pairwise(part for word in words for part in word.split("=", 1)):
            if flag == "--game" and names_code(name):
                find_game(name)
        names["--option"] = {name for game in GAMES.values() for name in game.options.allowed()}
    flagged: list[str] = []
    for word in words:
        if len(flagged) > 1 and "=" in word and tidy_key(word.partition("=")[0]) in names.get(flagged[-2], ()):
            flagged.append(flagged[-2])
        flagged.append(word)
    return flagged


def parse(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    arguments, strays = parser.parse_known_args(_one_flag_each(words))
    if strays and (not hasattr(arguments, "agents") or any(word.startswith("-") for word in strays)):
        parser.error(f"unrecognized arguments: {' '.join(strays)}")
    if strays:  # argparse takes only the first run of positional arguments
        arguments.agents += strays
    return arguments
