"""The flags and the help of each `parlour` command."""

import argparse
import itertools
import os
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from parlour_agents.cli import commands
from parlour_agents.cli.shared import Parser, add_option_flag, add_scale_flags, add_workers_flag
from parlour_agents.formats.documents import normalize_key
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.play import replay_files
from parlour_envs import GAMES, find_game
from parlour_envs.utils.imports import names_code

_HELP_WIDTH = 79
_AGENTS = """\
An AGENT is one of these:
  random            plays any legal move
  heuristic         follows hand-written rules of thumb
  ppo               the trained agent that comes with Parlour
  search[:WORLDS]   looks ahead in WORLDS guesses at the hidden cards
  ismcts[:BUDGET]   Monte Carlo tree search, with BUDGET simulations a move
  FOLDER            a saved agent, such as runs/mine from parlour-train
  llm:MODEL         a language model
  best:AGENT        the exact best response to AGENT, in a small game
  MODULE:ATTRIBUTE  an agent in your own Python code"""
_GAME = "The game, such as gofish. Name a game in your own code as MODULE:ATTRIBUTE."
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}  # for a flag that takes several values


def make_parser() -> Parser:
    """The parser of the whole `parlour` command."""
    parser = Parser(
        prog="parlour",
        description="Play Parlour's games, watch agents play them, and compare agents.",
        epilog="Run `parlour COMMAND --help` for a command's flags. To train an agent, use\n`parlour-train`.",
    )
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for add_command in (
        _add_games,
        _add_play,
        _add_serve,
        _add_watch,
        _add_replay,
        _add_match,
        _add_curves,
        _add_leaderboard,
        _add_exploitability,
        _add_check,
        _add_compile,
    ):
        add_command(subparsers)
    return parser


def _add_games(subparsers: Any) -> None:
    _add_command(subparsers, commands.run_games, "List the games and their options.")


def _add_play(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_play,
        "Play a game against agents, in the terminal.",
        examples=["--game gofish", "--game gofish --opponents runs/mine", "--game gofish --lineup ppo random"],
        takes_agents=True,
    )
    _add_game_flags(parser)
    parser.add_argument(
        "--opponents",
        metavar="AGENT",
        help="The one agent that plays all the other seats (default: ppo, if the game has a trained agent).",
        **_LIST,
    )
    parser.add_argument(
        "--lineup",
        metavar="AGENT",
        help="One agent for each of the other seats, starting on your left. This sets the number of players.",
        **_LIST,
    )
    parser.add_argument(
        "--seat", type=_parse_seat, default=0, metavar="N", help="Your seat, counting from 0 (default: 0)."
    )
    _add_table_seed_flag(parser)
    _add_llm_flag(parser)


def _add_serve(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_serve,
        "Play a game against agents, in the browser.",
        "This starts a web server that only this machine can reach, and prints its address.",
        examples=["", "--game gofish --agent mine=runs/mine"],
        takes_agents=True,
    )
    _add_games_flag(parser, "to offer")
    parser.add_argument(
        "--agent", metavar="[NAME=]AGENT", help="More agents to offer as opponents, beside Parlour's own.", **_LIST
    )
    parser.add_argument(
        "--port", type=int, default=8765, metavar="N", help="The port to use, or 0 for any free port (default: 8765)."
    )


def _add_watch(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_watch,
        "Let agents play one game, and print it or save it.",
        examples=["--game snap --out snap.gif", "--game tuxedo --out game.json ppo heuristic"],
        takes_agents=True,
    )
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help="A single agent plays every seat. Several agents take one seat each, starting at seat 0, and set the "
        "number of players (default: ppo, if the game has a trained agent).",
    )
    _add_game_flags(parser)
    _add_recording_flags(parser)
    _add_table_seed_flag(parser)
    _add_llm_flag(parser)


def _add_replay(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_replay,
        "Print a saved game, or turn it into a picture or a web page.",
        "The saved moves are played again, so a damaged file is noticed.",
        examples=["game.json", "game.json --out game.html"],
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="A .json replay, from `parlour watch` or the browser.")
    parser.add_argument(
        "--game", metavar="MODULE:ATTRIBUTE", help="Where to find the game, if it is yours and is not installed."
    )
    _add_recording_flags(parser)


def _add_match(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_match,
        "Find out which agent is better, and by how much.",
        "A deal is one shuffle of the cards. Each agent plays every deal from every seat, so that part of the luck "
        "cancels. If you list agents, they meet in pairs: one agent takes one seat, and copies of its rival take the "
        "other seats. With --lineup, the agents all sit at one table.",
        examples=[
            "--game gofish ppo heuristic",
            "--game gofish --lineup ppo heuristic random",
            "--game gofish A='runs/a/*' B='runs/b/*'",
        ],
        takes_agents=True,
    )
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="[NAME=]AGENT",
        help="Two or more agents to compare. NAME= labels an agent in the results. A pattern such as 'runs/a/*' "
        "enters several training runs as one method.",
    )
    _add_game_flags(parser)
    add = parser.add_argument
    add(
        "--lineup",
        metavar="[NAME=]AGENT",
        help="One agent for each seat, going left, in place of the list of agents. This sets the number of players.",
        **_LIST,
    )
    add(
        "--deals",
        type=int,
        metavar="N",
        help="The number of deals. More deals give narrower intervals (default: as many as take a few seconds, or "
        "fewer with a search agent or a language model).",
    )
    add("--seed", type=int, default=0, metavar="S", help="The seed that chooses the deals (default: 0).")
    add("--json", action="store_true", help="Print the result as JSON.")
    for kind, what in (
        ("markdown", "the table of results as Markdown"),
        ("latex", "the table of results as LaTeX"),
        ("csv", "each agent's payoff on every deal as CSV"),
    ):
        add(f"--{kind}", nargs="?", const="-", metavar="FILE", help=f"Write {what} to FILE. With no FILE, print it.")
    _add_llm_flag(parser)
    add(
        "--transcript",
        type=Path,
        metavar="FILE",
        help="Write a language model's prompts and replies to FILE, as JSON Lines.",
    )
    add_scale_flags(parser)


def _add_curves(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_curves,
        "Draw the learning curves of training runs.",
        "A method is a group of runs that differ only in their seeds. Its curve is the mean of those runs, and the "
        "shaded band is a 95% confidence interval. With a single run, the band shows only the uncertainty from the "
        "evaluation games.",
        examples=["runs/mine", "A='runs/a/*' B='runs/b/*' --out curves.png"],
    )
    add = parser.add_argument
    add(
        "agents",
        nargs="+",
        metavar="[NAME=]RUNS",
        help="The folder of one run, or a pattern such as 'runs/a/*' for a method. NAME= labels the curve.",
    )
    add(
        "--out",
        type=Path,
        default=Path("curves.pdf"),
        metavar="FILE",
        help="The .pdf, .svg or .png file to write (default: curves.pdf).",
    )
    add(
        "--x",
        type=str.lower,
        choices=("steps", "seconds"),
        default="steps",
        help="The horizontal axis: the learner's decisions, or the time spent training (default: steps).",
    )
    add(
        "--y",
        type=str.lower,
        choices=("payoff", "wins", "exploitability"),
        default="payoff",
        help="The vertical axis: the mean payoff, the win rate, or in a small game the exploitability "
        "(default: payoff).",
    )
    add(
        "--against",
        metavar="NAME",
        help="Show the results against random or against heuristic (default: heuristic, if the game has one).",
    )


def _add_leaderboard(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_leaderboard,
        "Rank your agents beside Parlour's own, and write a website.",
        "Each game is ranked on a suite: a file that fixes the options, the deals and the opponents, so that scores "
        "can be compared. Results are stored, so a second run plays only the games that are new.",
        examples=["--game tuxedo --agent mine=runs/mine --out site"],
        takes_agents=True,
    )
    _add_games_flag(parser, "to rank agents in")
    add = parser.add_argument
    add(
        "--agent",
        metavar="[NAME=]AGENT",
        help="Your agents. NAME= labels an agent, and a pattern such as 'runs/a/*' enters several training runs as "
        "one method. A language model cannot enter.",
        **_LIST,
    )
    add("--out", type=Path, default=Path("site"), metavar="DIR", help="The folder for the website (default: site).")
    add(
        "--suite",
        type=Path,
        metavar="SUITE",
        help="A suite's TOML file, or an official suite such as tuxedo-v1, or v1 for version 1 of every game's suite "
        "(default: the newest official suites).",
        **_LIST,
    )
    add("--results", type=Path, metavar="DIR", help="The folder for stored results (default: results/ inside --out).")
    add_scale_flags(parser, workers=min(8, os.cpu_count() or 1))


def _add_exploitability(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_exploitability,
        "Measure how far an agent is from perfect play, in a small game.",
        "An agent's exploitability is how much more a player could win per game by switching from that agent to the "
        "best possible response to it, averaged over the seats. It is 0 at a Nash equilibrium. The game must be small "
        "enough to list all its states, as Go Fish is with only a few ranks.",
        examples=["--game gofish --option num_players=2 ranks=3 hand=3 random"],
        takes_agents=True,
    )
    add = parser.add_argument
    add("agents", nargs="+", metavar="[NAME=]AGENT", help="The agents to measure. A language model cannot be measured.")
    _add_game_flags(parser)
    add(
        "--samples",
        type=int,
        metavar="N",
        help="If an agent has no `probabilities` method, estimate its policy by asking it for N moves in each state "
        "(default: 200, or 20 for a search agent).",
    )
    add("--seed", type=int, default=0, metavar="S", help="The seed of those samples (default: 0).")
    add("--json", action="store_true", help="Print the result as JSON.")


def _add_check(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_check,
        "Test a game that you have written.",
        "This plays random games, and checks what every Parlour game must do. For example, the same seed must give "
        "the same game, and no seat may see another seat's hidden cards.",
        examples=["--game my_module:GAME"],
    )
    parser.add_argument("--game", required=True, metavar="NAME", help=f"{_GAME} You may name several.", **_LIST)
    add_option_flag(parser)
    parser.add_argument(
        "--no-chance",
        action="store_true",
        help="Say that the game has no shuffles or dice, so that every seed is meant to give the same game.",
    )


def _add_compile(subparsers: Any) -> None:
    parser = _add_command(
        subparsers,
        commands.run_compile,
        "Compile games in advance, so that their first use is quick.",
        "Otherwise each game is compiled when it is first used. The compiled code is cached on disk, so this command "
        "is useful in a Dockerfile.",
    )
    _add_games_flag(parser, "to compile")
    add_workers_flag(parser)


def _add_command(
    subparsers: Any,
    run: Callable[[argparse.Namespace], int],
    summary: str,
    details: str = "",
    examples: Sequence[str] = (),
    takes_agents: bool = False,
) -> Parser:
    """Add the command that `run` carries out. The function `run_match` makes the command `match`."""
    name = run.__name__.removeprefix("run_")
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


def _add_game_flags(parser: Parser) -> None:
    parser.add_argument("--game", required=True, metavar="NAME", help=_GAME)
    add_option_flag(parser, several=False)


def _add_games_flag(parser: Parser, purpose: str) -> None:
    meaning = f"The games {purpose}, each by name or as MODULE:ATTRIBUTE (default: all the installed games)."
    parser.add_argument("--game", metavar="NAME", help=meaning, **_LIST)


def _add_table_seed_flag(parser: Parser) -> None:
    meaning = "The seed that fixes the deal and the agents' choices (default: a new seed each time)."
    parser.add_argument("--seed", type=int, metavar="S", help=meaning)


def _add_llm_flag(parser: Parser) -> None:
    meaning = f"A setting for agents named as llm:MODEL. The settings are {', '.join(LlmSettings.allowed())}."
    parser.add_argument("--llm", action="append", default=[], metavar="NAME=VALUE", help=meaning)


def _add_recording_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="Save the game as an animation (.gif), a picture of its last position (.svg), a web page (.html) or a "
        "replay (.json). Without this flag, the game is printed.",
    )
    add("--seat", type=_parse_seat, metavar="N", help="Show only what seat N can see (default: show every card).")
    add(
        "--frames",
        type=int,
        default=replay_files.DEFAULT_FRAMES,
        metavar="N",
        help="The largest number of frames in a GIF. A longer game jumps to its end (default: %(default)s).",
    )


def _parse_seat(text: str) -> int:
    number = text.strip().lower().removeprefix("player_")
    if not (number.isascii() and number.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a seat such as 0 or player_0, not {text!r}")
    return int(number)


def parse(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    """Parse a command line, in which agents may stand before, between or after the flags."""
    arguments, left_over = parser.parse_known_args(_one_flag_per_assignment(words))
    if not left_over:
        return arguments
    if not hasattr(arguments, "agents") or any(word.startswith("-") for word in left_over):
        parser.error(f"unrecognized arguments: {' '.join(left_over)}")
    arguments.agents = [*arguments.agents, *left_over]  # argparse takes only the first run of positional arguments
    return arguments


def _one_flag_per_assignment(words: Sequence[str]) -> list[str]:
    """Turn `--option a=1 b=2` into `--option a=1 --option b=2`, and do the same for `--llm`.

    `b=2` could also be an agent with a label, so it counts as an assignment only if the flag has a setting called `b`.
    """
    settings = {"--llm": set(LlmSettings.allowed())}
    if "--option" in words:
        settings["--option"] = _option_names(words)
    expanded: list[str] = []
    for word in words:
        last_flag = expanded[-2] if len(expanded) > 1 else ""
        name, equals, _ = word.partition("=")
        if equals and normalize_key(name) in settings.get(last_flag, ()):
            expanded.append(last_flag)
        expanded.append(word)
    return expanded


def _option_names(words: Sequence[str]) -> set[str]:
    """The names of the options of every game, including a game that these words name as `module:attribute`."""
    parts = [part for word in words for part in word.split("=", 1)]
    for flag, value in itertools.pairwise(parts):
        if flag == "--game" and names_code(value):
            find_game(value)  # This adds the game to GAMES.
    return {name for game in GAMES.values() for name in game.options.allowed()}
