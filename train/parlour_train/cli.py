"""The `parlour-train` command."""

import argparse
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import parlour_train
from parlour_agents.cli.shared import Parser, add_option_flag, add_scale_flags, run_command
from parlour_agents.formats.documents import parse_assignments, parse_value, read_toml
from parlour_agents.formats.shell import command_line
from parlour_agents.jobs.dispatch import MOST_WORKERS
from parlour_agents.tracks.definition import find_track, track_names
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError
from parlour_envs.registry import GAMES
from parlour_envs.seating.lineup import Lineup
from parlour_envs.utils.files import expand_home
from parlour_train.launch.compiling import compiling_ahead
from parlour_train.learners import learner_names
from parlour_train.runs.config import Config, load_config
from parlour_train.runs.opponent_names import AGENT_KEYS
from parlour_train.runs.settings import Settings

INTERRUPTED = 130  # The exit status of a program that Ctrl-C has stopped.
MOST_SEEDS = 10_000
_EXCLUSIVE_FLAGS = (("seed", "seeds"), ("opponents", "exploit"), ("opponents", "lineup"), ("lineup", "exploit"))

_DESCRIPTION = """\
Train an agent for a game. By default it learns by PPO, playing against itself.

  parlour-train --game gofish --out runs/mine

Training is counted in steps. A step is one decision by the learner, in any of
the seats that it plays. At the end, the agent plays new deals against random
play and against the game's heuristic agent. Its win rate and mean payoff are
printed. A payoff is what a seat wins or loses in one game. Parity is the result
of equal players: a mean payoff of 0, and a win rate of 1 / (number of players).
A game that is not zero-sum has no parity, so there the agent plays every seat.

Ctrl-C saves the run, and prints the command that carries it on."""
_POLICY_MEANING = (
    "The network: `shared` (Parlour's own), `mlp` (two hidden layers), `traces` or `attention` (which read "
    "events), or your own torch module as module:attribute."
)


def main(argv: Sequence[str] | None = None, algo: str | None = None) -> int:
    """Run the command, and return its exit status. `algo` replaces the default algorithm."""
    parser = make_parser(algo)
    return run_command(parser, lambda: _train(parser.parse_args(argv), algo))


def make_parser(algo: str | None) -> Parser:
    parser = Parser(description=_DESCRIPTION, epilog=_settings_help())
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--game", metavar="NAME", help="The game, by name or as module:attribute. Give several, or `all`.", **several)
    add("--out", type=Path, metavar="DIR", help="The folder for the run (default: a new folder under runs/).")
    add("--steps", type=parse_value, metavar="N", help="Train for N steps (default: as in the game's preset).")
    add("--seed", type=int, metavar="S", help="Fix the deals, the initial weights and every choice (default: 0).")
    add("--seeds", metavar="LIST", help="Train one run for each seed in a list, such as 0-4 or 1,3,7.")
    add(
        "--track",
        metavar="NAME",
        help=f"Train under the rules of a track of the benchmark: {' or '.join(track_names())}. By default this "
        "trains every game of the track, from as many seeds as the track needs.",
    )
    add("--algo", type=str.lower, choices=learner_names(), help=f"The algorithm (default: {algo or Settings.algo}).")
    add_option_flag(parser)
    add("--set", default=[], metavar="NAME=VALUE", help="Change a training setting. They are listed below.", **several)
    add("--config", type=Path, metavar="FILE", help="Read the settings from a TOML file, and not the game's preset.")
    add(
        "--opponents",
        metavar="AGENT[=WEIGHT]",
        help="The agents to train against (default: self). Each game draws one of them for all the other seats. "
        "A weight is that agent's share of the learner's episodes, as in self=0.8 heuristic=0.2.",
        **several,
    )
    add(
        "--lineup",
        nargs="+",
        metavar="AGENT",
        help="Train against one agent in each of the other seats, starting on the learner's left. "
        "An agent may be `self`. This sets the number of players.",
    )
    add(
        "--exploit",
        nargs="+",
        metavar="AGENT[=WEIGHT]",
        help="Train a best response to these agents, to measure how much an opponent can gain from their habits.",
    )
    add(
        "--init",
        metavar="AGENT",
        help="Start from a trained agent, such as ppo or an earlier run's folder, and not from random weights.",
    )
    add("--resume", type=Path, metavar="DIR", help="Carry on a run, or a folder of runs, from where it stopped.")
    add("--device", help="Train on cpu (the default), cuda or mps. `auto` takes a GPU if there is one.")
    add_scale_flags(parser)
    return parser


def _settings_help() -> str:
    meanings = {name: allowed.meaning for name, allowed in Settings.allowed().items()}
    meanings["policy"] = _POLICY_MEANING
    lines = ["settings for --set (each game's preset has its own values):"]
    for name, meaning in meanings.items():
        lines += textwrap.wrap(meaning, 80, initial_indent=f"  {name:16}", subsequent_indent=" " * 18)
    return "\n".join(lines)


def _train(arguments: argparse.Namespace, algo: str | None) -> int:
    settings = _settings_from(arguments)
    parlour_train.require_torch()
    if arguments.resume:
        return _resume(arguments, settings)

    if algo is not None:
        settings.setdefault("algo", algo)
    # A config file that names its game is for one run, unless a flag asks for a track.
    in_file = read_toml(arguments.config, AGENT_KEYS) if arguments.config else {}
    track_name = settings.get("track", None if "game" in in_file else in_file.get("track"))
    track = None if track_name is None else find_track(track_name)
    games: Sequence[str | None] = arguments.game or [None]
    if arguments.game == ["all"] or (track is not None and not arguments.game and "game" not in in_file):
        games = list(GAMES if track is None else track.games)
    options = parse_assignments(arguments.option, "--option")
    configs = _one_for_each_game(load_config(game, arguments.config, options, settings) for game in games)
    seeds = parse_seeds(arguments.seeds) if arguments.seeds else []
    if track is not None and not seeds:
        seeds = [configs[0].settings.seed] if "seed" in settings | in_file else list(range(track.seeds))
    if seeds or len(configs) > 1 or arguments.ray is not None:
        return _start_sweep(configs, seeds, arguments)
    with compiling_ahead(configs[0]):
        from parlour_train.launch.single_run import start_run

        return _print_report(start_run(configs[0], arguments.out, quiet=False))


def _resume(arguments: argparse.Namespace, settings: dict[str, Any]) -> int:
    from parlour_train.launch.single_run import resume_run
    from parlour_train.launch.sweeps import is_sweep

    for flag in ("config", "out", "option", "seeds"):
        if getattr(arguments, flag):
            raise InputError(f"A resumed run keeps its config and its folder, so --{flag} cannot be given.")
    games = arguments.game or [None]
    if is_sweep(arguments.resume) or arguments.ray is not None or len(games) > 1:
        return _resume_sweep(settings, arguments)
    return _print_report(resume_run(arguments.resume, games[0], settings, quiet=False))


def _print_report(result: "parlour_train.Result") -> int:
    print(result.report)
    return INTERRUPTED if result.interrupted else 0


# Reading the flags


def _settings_from(arguments: argparse.Namespace) -> dict[str, Any]:
    for first, second in _EXCLUSIVE_FLAGS:
        if getattr(arguments, first) is not None and getattr(arguments, second) is not None:
            raise InputError(f"Give --{first} or --{second}, not both.")
    settings = parse_assignments(arguments.set, "--set")
    for flag in ("steps", "seed", "algo", "device", "track", "init"):
        if getattr(arguments, flag) is not None:
            settings[flag] = getattr(arguments, flag)
    for flag in ("opponents", "exploit"):
        if getattr(arguments, flag):
            settings[flag] = _parse_agents(getattr(arguments, flag), flag)
    if arguments.lineup:
        settings["opponents"] = Lineup(*arguments.lineup)
    return settings


def _parse_agents(words: list[str], flag: str) -> list[str] | dict[str, Any]:
    """Read `AGENT ...` as a list, or `AGENT=WEIGHT ...` as a dict. A folder whose own name holds `=` is left whole."""
    weights = {}
    for word in words:
        if "=" in word and not expand_home(word).exists():
            name, _, weight = word.rpartition("=")
            weights[name] = parse_value(weight)
    if not weights:
        return words
    if len(weights) != len(words):
        raise InputError(
            f"--{flag} needs a weight for each agent, as in heuristic=0.3 ppo=0.7, or else no weights. "
            "With weights, name each agent once."
        )
    return weights


def parse_seeds(text: str) -> list[int]:
    """Read a list of seeds and ranges, such as `0-4,7`. A seed that is repeated counts once."""
    refusal = InputError(f"--seeds takes up to {MOST_SEEDS:,} seeds, such as 0-4 or 1,3,7, not {brief(text)}.")
    seeds: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(?P<first>\d{1,10})\s*(?:-\s*(?P<last>\d{1,10})\s*)?", part)
        if found is None:
            raise refusal
        span = range(int(found["first"]), int(found["last"] or found["first"]) + 1)
        if not span or len(seeds) + len(span) > MOST_SEEDS:
            raise refusal
        seeds += span
    return list(dict.fromkeys(seeds))


# Sweeps


def _start_sweep(configs: list[Config], seeds: list[int], arguments: argparse.Namespace) -> int:
    from parlour_train.launch.single_run import name_unfinished_agents
    from parlour_train.launch.sweeps import new_jobs
    from parlour_train.runs.folders import new_folder

    num_runs = len(configs) * max(1, len(seeds))
    # Ray gives each run one core, as if there were more runs at once than cores.
    runs_at_once = min(num_runs, arguments.workers) if arguments.ray is None else MOST_WORKERS
    configs = [config.with_agents_kept().with_threads(runs_at_once) for config in configs]
    by_folder = {}
    for config in configs:
        folder = Path(config.game.short_id) if len(configs) > 1 or config.track else Path()
        if not seeds:
            by_folder[folder] = config
        for seed in seeds:
            by_folder[folder / f"seed-{seed}"] = config.with_settings(seed=seed)
    _check_sweep(configs, arguments)
    for config in configs:
        name_unfinished_agents(config)
    root = arguments.out or new_folder("batch")
    jobs = new_jobs(root, by_folder)
    return _run_sweep(root, jobs, {job.folder: job.config for job in jobs}, arguments)


def _resume_sweep(settings: dict[str, Any], arguments: argparse.Namespace) -> int:
    from parlour_train.launch.sweeps import stored_jobs

    jobs, configs = stored_jobs(arguments.resume, arguments.game or [], settings)
    _check_sweep(configs.values(), arguments)
    print(f"{len(configs) - len(jobs)} of {len(configs)} runs have finished already.", flush=True)
    return _run_sweep(arguments.resume, jobs, configs, arguments)


def _check_sweep(configs: Iterable[Config], arguments: argparse.Namespace) -> None:
    """Find every mistake before any run starts. The runs of one game differ only in their seeds."""
    from parlour_train.launch.single_run import check_config

    for config in _one_for_each_game(configs):
        check_config(config, trains_here=arguments.ray is None)


def _run_sweep(root: Path, jobs: Sequence[Any], configs: Mapping[Path, Config], arguments: argparse.Namespace) -> int:
    from parlour_train.launch.command_lines import resume_command
    from parlour_train.launch.sweep_folders import summary
    from parlour_train.launch.sweeps import run_sweep

    finished = False
    try:
        finished = run_sweep(jobs, arguments.workers, arguments.ray)
    finally:
        print(f"\n{summary(configs)}", flush=True)
        if not finished:
            command = resume_command(root, list(configs.values()), _flags_to_repeat(arguments))
            print(f"Carry on with: {command}", flush=True)
    tracks = {config.track.name for config in configs.values() if config.track}
    is_in_usual_folders = all(folder.parent.parent == root for folder in configs)
    if finished and len(tracks) == 1 and is_in_usual_folders:
        words = ["parlour", "leaderboard", "--track", *tracks, "--agent", f"mine={root / '*' / '*'}"]
        print(f"Score the runs with: {command_line(words)}")
    return 0 if finished else INTERRUPTED


def _flags_to_repeat(arguments: argparse.Namespace) -> list[object]:
    """Return the flags that a sweep's folder does not remember, so that the next `--resume` needs them again."""
    flags: list[object] = []
    if arguments.workers > 1:
        flags += ["--workers", arguments.workers]
    if arguments.ray is not None:
        flags.append("--ray")
    if arguments.ray:
        flags.append(arguments.ray)
    if arguments.resume:  # A run that has not been reached yet has not stored these changes.
        for flag in ("steps", "device"):
            if getattr(arguments, flag) is not None:
                flags += [f"--{flag}", getattr(arguments, flag)]
    return flags


def _one_for_each_game(configs: Iterable[Config]) -> list[Config]:
    return list({config.game: config for config in configs}.values())
