"""`parlour match`: find out which agent is better."""

import argparse
import contextlib
import json
import sys
from pathlib import Path
from typing import Any

from parlour_agents.cli.flags import SEVERAL, add_command, add_game_flags, add_llm_flag, add_unfinished_flag
from parlour_agents.cli.shared import add_scale_flags, check_writable
from parlour_agents.evaluation.match_result import Match
from parlour_agents.evaluation.matches import match
from parlour_agents.formats.documents import parse_assignments
from parlour_agents.judging.advantages import DEFAULT_MILLISECONDS
from parlour_agents.loading import is_built_in, names_language_model, split_label
from parlour_agents.play.lineups import lineup_for
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_envs import Lineup, find_game
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically
from parlour_envs.utils.imports import names_code

_TABLE_FORMATS = ("markdown", "latex", "csv")


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "match",
        run,
        "Find out which agent is better, and by how much.",
        "A deal is one shuffle of the cards. Each agent plays every deal from every seat, so that part of the luck "
        "cancels. If you list agents, they meet in pairs: one agent takes one seat, and copies of its rival take the "
        "other seats. In a game with teams, the agent takes all the seats of one team. With --lineup, the agents all "
        "sit at one table.",
        examples=[
            "--game gofish ppo heuristic",
            "--game gofish --lineup ppo heuristic random",
            "--game gofish search ppo --judged",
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
    add_game_flags(parser)
    add = parser.add_argument
    add(
        "--lineup",
        metavar="[NAME=]AGENT",
        help="One agent for each seat, going left, in place of the list of agents. This sets the number of players.",
        **SEVERAL,
    )
    add(
        "--deals",
        type=int,
        metavar="N",
        help="The number of deals. More deals give narrower intervals (default: as many as take a few seconds, or "
        "fewer with a search agent or a language model).",
    )
    add("--seed", type=int, default=0, metavar="S", help="The seed that chooses the deals (default: 0).")
    add(
        "--judged",
        action="store_true",
        help="Measure the first of two agents by judging each of its moves, which needs fewer deals. Use this for a "
        "slow agent, such as a language model. The second agent must be fast, such as ppo.",
    )
    add(
        "--judging-time",
        type=float,
        metavar="MS",
        help=f"About how many milliseconds to spend on judging each move (default: {DEFAULT_MILLISECONDS}).",
    )
    add("--replays", type=Path, metavar="DIR", help="Write every game that was scored to DIR, as a .json replay.")
    add("--json", action="store_true", help="Print the result as JSON.")
    for kind, what in (
        ("markdown", "the table of results as Markdown"),
        ("latex", "the table of results as LaTeX"),
        ("csv", "each agent's payoff on every deal as CSV"),
    ):
        add(f"--{kind}", nargs="?", const="-", metavar="FILE", help=f"Write {what} to FILE. With no FILE, print it.")
    add_unfinished_flag(parser)
    add_llm_flag(parser)
    add(
        "--transcript",
        type=Path,
        metavar="FILE",
        help="Write a language model's prompts and replies to FILE, as JSON Lines.",
    )
    add_scale_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    require("agents", "A match", "scipy", "tqdm")
    for kind in _TABLE_FORMATS:
        _check_not_an_agent(kind, getattr(arguments, kind))
    for file in _files(arguments).values():
        check_writable(file)
    if arguments.replays:
        check_writable(arguments.replays, is_folder=True)
    game = find_game(arguments.game)
    agents = _match_agents(game, arguments)
    has_model = any(names_language_model(split_label(spec)[1]) for spec in agents)
    if arguments.transcript and not has_model:
        raise InputError("--transcript records a language model's replies, but no agent is named as llm:MODEL.")
    result = match(
        game,
        agents,
        deals=arguments.deals,
        seed=arguments.seed,
        options=parse_assignments(arguments.option, "--option"),
        workers=arguments.workers,
        ray=arguments.ray,
        progress=sys.stderr.isatty(),
        llm=parse_assignments(arguments.llm, "--llm"),
        include_unfinished=arguments.include_unfinished,
        judged=arguments.judged,
        judging_time=arguments.judging_time,
        replays=arguments.replays,
    )
    _report_match(result, arguments)
    return 0


def _match_agents(game: Game, arguments: argparse.Namespace) -> list[str] | Lineup:
    if arguments.lineup and arguments.agents:
        raise InputError(
            f"Give either a list of agents or --lineup, but not both. {arguments.agents[0]!r} is outside the lineup."
        )
    if arguments.lineup:
        return lineup_for(game, arguments.lineup, with_person=False)
    if len(arguments.agents) < 2:
        raise InputError("A match needs at least two agents. List them, or give --lineup with one agent for each seat.")
    return list(arguments.agents)


def _check_not_an_agent(flag: str, word: str | None) -> None:
    """The file after a flag such as `--csv` is optional, so the flag would swallow an agent that followed it."""
    if word is None or word.lower().endswith((".csv", ".md", ".tex", ".txt")):
        return
    source = split_label(word)[1]
    is_saved = "*" in source or Path(source, AGENT_FILE).is_file()
    if is_saved or is_built_in(source) or names_language_model(source) or names_code(source):
        raise InputError(
            f"--{flag} took {word!r} for its file, but that looks like an agent. Put --{flag} after the agents, "
            f"or name a file, or write --{flag} - to print it."
        )


def _files(arguments: argparse.Namespace) -> dict[str, str | Path]:
    """The files to write, by the name of their format."""
    files = {kind: getattr(arguments, kind) for kind in _TABLE_FORMATS} | {"jsonl": arguments.transcript}
    return {kind: file for kind, file in files.items() if file not in (None, "-")}


def _report_match(result: Match, arguments: argparse.Namespace) -> None:
    with contextlib.ExitStack() as writes:  # Each file is written even if printing fails, or another file does.
        for kind, file in reversed(_files(arguments).items()):
            writes.callback(write_atomically, file, getattr(result, f"as_{kind}")(), keep_links=True)
        for fault in result.faults:
            print(f"{fault} It is left out of the results.", file=sys.stderr)
        printed = [kind for kind in _TABLE_FORMATS if getattr(arguments, kind) == "-"]
        if arguments.json:
            print(json.dumps(result.as_json(), indent=1))
        elif not printed:
            print(result)
        for kind in printed:
            text = getattr(result, f"as_{kind}")()
            print(text.replace("\r\n", "\n"), end="")  # `print` adds the system's own line endings.
