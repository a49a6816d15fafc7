"""The `parlour-train` command."""

import argparse
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import parlour_train
from parlour_agents.cli.shared import Parser, add_option_flag, add_scale_flags, run_command
from parlour_agents.formats.documents import parse_assignments, parse_value
from parlour_agents.jobs.dispatch import MOST_WORKERS
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError
from parlour_envs.registry import GAMES
from parlour_train.runs.config import AGENT_KEYS, Config, load_config
from parlour_train.runs.settings import Settings

INTERRUPTED = 130
MOST_SEEDS = 10_000


def _parser(algo: str | None) -> Parser:
    settings = [f"  {name:15}{allowed.meaning}" for name, allowed in Settings.allowed().items()]
    settings.append(f"  {'policy':15}shared (our own network), mlp, or your torch module as module:attribute")
    parser = Parser(description="Train an agent by self-play.", epilog="settings for --set:\n" + "\n".join(settings))
    add = parser.add_argument
    add(
        "--game",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="one or more games, by name or as module:attribute; or all",
    )
    add("--config", type=Path, metavar="FILE", help="a TOML file to use in place of the game's preset")
    add("--steps", type=parse_value, metavar="N", help="decisions by the learner")
    add("--seed", type=int, metavar="S")
    add("--seeds", metavar="LIST", help="train one run for each seed, such as 0-4 or 1,3,7")
    add("--out", type=Path, metavar="DIR", help="where to save (default: a new folder under runs/)")
    add_option_flag(parser)
    add("--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="a training setting")
    add("--algo", type=str.lower, choices=("ppo", "dqn"), help=f"the learner (default: {algo or 'ppo'})")
    add("--opponents", nargs="+", action="extend", metavar="AGENT[=WEIGHT]", help="self (the default) or any agents")
    add("--exploit", nargs="+", metavar="AGENT[=WEIGHT]", help="train a best response against these frozen agents")
    add("--resume", type=Path, metavar="DIR", help="carry on a run, or a folder of runs, from where it stopped")
    add("--device", help="cpu (the default), cuda, mps, or auto for a GPU where there is one")
    add_scale_flags(parser)
    return parser


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= MOST_SEEDS - len(seeds):
            raise InputError(f"--seeds takes up to {MOST_SEEDS:,} seeds, such as 0-4 or 1,3,7, not {brief(text)}.")
        seeds += span
    return list(dict.fromkeys(seeds))


def _weighted(words: list[str], role: str) -> list[str] | dict[str, Any]:
    """`AGENT=WEIGHT ...` as a table. A folder whose own name holds `=` is left whole."""
    pairs = [word.rpartition("=")[::2] for word in words if "=" in word and not Path(word).expanduser().exists()]
    table = {name: parse_value(weight) for name, weight in pairs}
    if not table:
        return words
    if len(table) != len(words):
        raise InputError(f"--{role} needs a weight for each agent, once, or for none: such as heuristic=0.3 ppo=0.7.")
    return table


def _sweep(root: Path, runs: Sequence[Any], configs: Sequence[Config], arguments: argparse.Namespace) -> int:
    from parlour_train.runs.resuming import resume_command
    from parlour_train.runs.sweeps import run_sweep

    flags: list[object] = ["--workers", arguments.workers] if arguments.workers > 1 else []
    flags += ["--ray", arguments.ray][: 0 if arguments.ray is None else 1 + bool(arguments.ray)]
    for name in ("steps", "device") if arguments.resume else ():
        flags += [] if getattr(arguments, name) is None else [f"--{name}", getattr(arguments, name)]
    finished = False
    try:
        finished = run_sweep(runs, arguments.workers, arguments.ray)
    finally:
        if not finished:
            print(f"\nNot every run has finished. Carry on with: {resume_command(root, configs, flags)}", flush=True)
    return 0 if finished else INTERRUPTED


def _check(configs: Iterable[Config], arguments: argparse.Namespace) -> None:
    """Every mistake is found before any run starts."""
    from parlour_train.runs.trainer import check_config

    for config in {config.game: config for config in configs}.values():
        check_config(config, here=arguments.ray is None)


def _train_many(configs: list[Config], arguments: argparse.Namespace) -> int:
    from parlour_train.runs.folders import new_folder
    from parlour_train.runs.sweeps import new_runs

    runs = len(configs) * (len(parse_seeds(arguments.seeds)) if arguments.seeds else 1)
    at_once = min(runs, arguments.workers) if arguments.ray is None else MOST_WORKERS  # Ray gives each run one core
    configs, places = [config.with_agents_kept().with_threads(at_once) for config in configs], {}
    for config in configs:
        folder = Path(config.game.short_id if len(configs) > 1 else "")
        for seed in parse_seeds(arguments.seeds) if arguments.seeds else [config.settings.seed]:
            seeded = dataclasses.replace(config, settings=dataclasses.replace(config.settings, seed=seed))
            places[folder / f"seed-{seed}" if arguments.seeds else folder] = seeded
    _check(configs, arguments)
    root = arguments.out or new_folder("batch")
    return _sweep(root, new_runs(root, places), configs, arguments)


def _resume_many(settings: dict[str, Any], arguments: argparse.Namespace) -> int:
    from parlour_train.runs.sweeps import stored_runs

    runs, configs = stored_runs(arguments.resume, arguments.game or [], settings)
    _check(configs, arguments)
    print(f"{len(configs) - len(runs)} of {len(configs)} runs have finished already.", flush=True)
    return _sweep(arguments.resume, runs, configs, arguments)


def _train(arguments: argparse.Namespace, algo: str | None) -> int:
    flags = ("steps", "seed", "algo", "opponents", "exploit", "device")
    settings: dict[str, Any] = parse_assignments(arguments.set, "--set")
    settings |= {name: getattr(arguments, name) for name in flags if getattr(arguments, name) is not None}
    for role in AGENT_KEYS:
        if words := getattr(arguments, role):
            settings[role] = _weighted(words, role)
    for first, second in (("seed", "seeds"), ("opponents", "exploit")):
        if getattr(arguments, first) is not None and getattr(arguments, second) is not None:
            raise InputError(f"Give --{first} or --{second}, not both.")
    if arguments.resume:
        if given := [name for name in ("config", "out", "option", "seeds") if getattr(arguments, name)]:
            raise InputError(f"A resumed run keeps its config and its folder, so --{given[0]} cannot be given.")
        parlour_train.require_torch()
        from parlour_train.runs.folders import is_run

        if not is_run(arguments.resume) or arguments.ray is not None or len(arguments.game or ()) > 1:
            return _resume_many(settings, arguments)
        result = parlour_train.resume(arguments.resume, game=(arguments.game or [None])[0], **settings)
    else:
        games = list(GAMES) if arguments.game == ["all"] else arguments.game or [None]
        options, settings = parse_assignments(arguments.option, "--option"), ({"algo": algo} if algo else {}) | settings
        loaded = [load_config(game, arguments.config, options, settings) for game in games]
        configs = list({config.game: config for config in loaded}.values())
        parlour_train.require_torch()
        if arguments.seeds or len(configs) > 1 or arguments.ray is not None:
            return _train_many(configs, arguments)
        from parlour_train.runs.launch import start_run

        result = start_run(configs[0], arguments.out, quiet=False)
    print(result.report)
    return INTERRUPTED if result.interrupted else 0


def main(argv: Sequence[str] | None = None, algo: str | None = None) -> int:
    parser = _parser(algo)
    return run_command(parser, lambda: _train(parser.parse_args(argv), algo))
