"""The parser of the whole `parlour` command line."""

import argparse
import importlib
import itertools
from collections.abc import Sequence

from parlour_agents.cli.shared import Parser
from parlour_agents.formats.documents import normalize_key
from parlour_agents.llm.endpoint import LlmSettings
from parlour_envs import GAMES, find_game
from parlour_envs.utils.imports import names_code

_COMMANDS = (
    "games",
    "play",
    "serve",
    "watch",
    "replay",
    "review",
    "match",
    "curves",
    "leaderboard",
    "exploitability",
    "check",
    "compile",
)


def make_parser() -> Parser:
    """The parser of the whole `parlour` command."""
    parser = Parser(
        prog="parlour",
        description="Play Parlour's games, watch agents play them, and compare agents.",
        epilog="Run `parlour COMMAND --help` for a command's flags. To train an agent, use\n`parlour-train`.",
    )
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in _COMMANDS:
        importlib.import_module(f"parlour_agents.cli.commands.{name}").add_to(subparsers)
    return parser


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
