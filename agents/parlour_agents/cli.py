"""The `parlour` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlour_agents.commands import Parser, add_option_flag, add_scale_flags, run_command
from parlour_agents.documents import parse_assignments, read_json, tidy_key
from parlour_agents.loading import load
from parlour_agents.matches import match
from parlour_agents.play import recording
from parlour_agents.play.sitting import Sitting
from parlour_agents.play.terminal import play_in_terminal
from parlour_agents.tables import as_plain
from parlour_envs import GAMES, find_game, from_replay
from parlour_envs.core.files import write_atomically
from parlour_envs.core.options import COMMON_OPTIONS, Allowed
from parlour_envs.extras import require
from parlour_envs.pictures.text import as_text

AGENT = "random, heuristic, ismcts[:BUDGET], ppo, a run's folder, or module:attribute"


def _games(arguments: argparse.Namespace) -> int:
    for game in GAMES.values():
        defaults, counts = game.configure({}).as_json(), game.player_counts
        kind = "simultaneous" if game.simultaneous else "turn-based"
        print(
            f"{game.name}: {game.title}, {kind}, {counts[0]}-{counts[-1]} players (default {defaults['num_players']})"
        )
        for name, allowed in game.options.allowed().items():
            if name not in (*COMMON_OPTIONS, "num_players"):
                choices = f" ({', '.join(allowed.choices)})" if allowed.choices else ""
                print(f"    {f'{name}={defaults[name]}':28}{allowed.meaning}{choices}")
    print(f"Every game also takes num_players, {', '.join(COMMON_OPTIONS)}.")
    return 0


def _match(arguments: argparse.Namespace) -> int:
    require("agents", "A match", "scipy", "tqdm")
    options, scale = parse_assignments(arguments.option, "--option"), (arguments.workers, arguments.ray)
    result = match(
        arguments.game, arguments.agents, arguments.deals, arguments.seed, options, *scale, sys.stderr.isatty()
    )
    for fault in result.faults:
        print(f"{fault} It is left out.", file=sys.stderr)
    to_screen = [kind for kind in ("markdown", "latex", "csv") if getattr(arguments, kind) == "-"]
    if arguments.json or not to_screen:
        print(json.dumps(result.as_json(), indent=1) if arguments.json else result)
    for kind in ("markdown", "latex", "csv"):
        if kind in to_screen:
            print(getattr(result, f"as_{kind}")(), end="")
        elif getattr(arguments, kind):
            write_atomically(getattr(arguments, kind), getattr(result, f"as_{kind}")())
    return 0


def _leaderboard(arguments: argparse.Namespace) -> int:
    require("site", "The leaderboard", "scipy", "choix", "jinja2", "matplotlib", "tqdm")
    from parlour_agents.ranking.leaderboard import build_leaderboard
    from parlour_agents.ranking.site import summary_rows

    entries = (arguments.game, arguments.suite, arguments.agent)
    boards, played, stored = build_leaderboard(
        arguments.out, *entries, arguments.results, arguments.workers, arguments.ray
    )
    print(as_plain(summary_rows(boards)))
    for board in boards:
        for fault in board.faults:
            print(f"{board.suite.game.title}: {fault} It is not ranked.", file=sys.stderr)
    print(f"Played {played} blocks of deals, and found {stored} stored. Open {arguments.out / 'index.html'}")
    return 0


def _sitting(arguments: argparse.Namespace, names: Sequence[str], seat: int | None) -> Sitting:
    game, options = find_game(arguments.game), parse_assignments(arguments.option, "--option")
    game.configure(options)
    return Sitting(game, options, [load(name, game) for name in names or ["ppo"]], seat, arguments.seed)


def _seat(text: str) -> int:
    number = text.strip().lower().removeprefix("player_")
    if not (number.isascii() and number.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a seat such as 0 or player_0, not {text!r}")
    return int(number)


def _play(arguments: argparse.Namespace) -> int:
    sitting = _sitting(arguments, arguments.opponents, arguments.seat)
    play_in_terminal(sitting, next(iter(sitting.agents.values())))
    return 0


def _serve(arguments: argparse.Namespace) -> int:
    require("play", "The browser table", "starlette", "uvicorn", "markdown")
    from parlour_agents.play.server import serve

    serve(Allowed("", int, 0, 65535).check("--port", arguments.port), arguments.agent)
    return 0


def _show(replay: Any, arguments: argparse.Namespace) -> int:
    if arguments.out:
        frames = Allowed("", int, 2, 10_000).check("--frames", arguments.frames)
        recording.write_recording(replay, arguments.out, arguments.seat, frames)
        print(f"{from_replay(replay).scene().result} Wrote {arguments.out}".strip())
    else:
        from_replay(replay)  # so that a bad one prints its error and nothing else
        for scene in recording.scenes(replay, arguments.seat):
            print(as_text(scene), end="\n\n")
    return 0


def _watch(arguments: argparse.Namespace) -> int:
    if arguments.out:
        recording.check_format(arguments.out)
    sitting = _sitting(arguments, arguments.agents, None)
    for _ in sitting.play():
        pass
    return _show(sitting.env.replay(), arguments)


def _replay(arguments: argparse.Namespace) -> int:
    if arguments.file.suffix.lower() in set(recording.FORMATS) - {".json"}:
        raise ValueError(f"{arguments.file} is for a browser or a picture viewer. `replay` reads a .json replay.")
    return _show(read_json(arguments.file), arguments)


def _parser() -> Parser:
    parser = Parser(prog="parlour", description="Play, watch and rank Parlour's games and agents.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Any, meaning: str, one_game: bool = False) -> Any:
        made = commands.add_parser(run.__name__.lstrip("_"), help=meaning, description=meaning)
        made.set_defaults(run=run)
        if one_game:
            made.add_argument("--game", required=True, metavar="NAME")
            made.add_argument("--seed", type=int, default=0 if run is _match else None, metavar="S")
            add_option_flag(made, several=False)
        return made

    command(_games, "list the games, their players and options")

    each = command(_match, "say which agent is better, from duplicate deals", one_game=True)
    each.add_argument("agents", nargs="+", metavar="[NAME=]AGENT", help=f"{AGENT}; or 'runs/a/*' for several runs")
    each.add_argument("--deals", type=int, metavar="N", help="default: as many as take a few seconds")
    each.add_argument("--json", action="store_true", help="print the result as JSON")
    for kind, what in (("markdown", "the table"), ("latex", "the table"), ("csv", "the score on every deal")):
        each.add_argument(f"--{kind}", nargs="?", const="-", metavar="FILE", help=f"write {what}, or print it")
    add_scale_flags(each)

    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    each = command(_leaderboard, "rank agents on frozen suites, and write a static site")
    each.add_argument("--out", type=Path, default=Path("site"), metavar="DIR")
    each.add_argument("--game", metavar="NAME", help="default: all", **many)
    each.add_argument("--suite", type=Path, metavar="FILE", help="a suite of your own", **many)
    each.add_argument("--agent", metavar="[NAME=]AGENT", help="an agent to enter beside ours", **many)
    each.add_argument("--results", type=Path, metavar="DIR", help="where results are kept (default: results/ in --out)")
    add_scale_flags(each, workers=min(8, os.cpu_count() or 1))

    each = command(_play, "play in the terminal", one_game=True)
    each.add_argument("--opponents", metavar="AGENT", help=f"{AGENT} (default: ppo)", **many)
    each.add_argument("--seat", type=_seat, default=0, metavar="N")

    each = command(_serve, "play in the browser")
    each.add_argument("--port", type=int, default=8765, metavar="N")
    each.add_argument("--agent", metavar="[NAME=]AGENT", help="an agent to offer beside ours", **many)

    watch, replay = (
        command(_watch, "record a game between agents", one_game=True),
        command(_replay, "check and show a saved game"),
    )
    watch.add_argument("agents", nargs="*", metavar="AGENT", help="one for every seat, or one each (default: ppo)")
    replay.add_argument("file", type=Path, metavar="FILE")
    for each in (watch, replay):
        each.add_argument(
            "--out", type=Path, metavar="FILE", help=f"{', '.join(recording.FORMATS)} (default: print it)"
        )
        each.add_argument("--seat", type=_seat, metavar="N", help="show one seat's view")
        each.add_argument("--frames", type=int, default=recording.DEFAULT_FRAMES, metavar="N", help="the most in a GIF")
    return parser


def _one_flag_each(words: Sequence[str]) -> list[str]:
    """`--option a=1 b=2` as two flags. Only a rule's name sets `b=2` apart from an agent with a label."""
    rules = {name for game in GAMES.values() for name in game.options.allowed()}
    flagged: list[str] = []
    for word in words:
        if flagged[-2:-1] == ["--option"] and "=" in word and tidy_key(word.partition("=")[0]) in rules:
            flagged.append("--option")
        flagged.append(word)
    return flagged


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, strays = parser.parse_known_args(_one_flag_each(sys.argv[1:] if argv is None else argv))
    if strays and (not hasattr(arguments, "agents") or any(word.startswith("-") for word in strays)):
        parser.error(f"unrecognized arguments: {' '.join(strays)}")
    if strays:  # argparse takes only the first run of positional arguments
        arguments.agents += strays
    return run_command(parser, lambda: arguments.run(arguments))
