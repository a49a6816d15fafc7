"""The `parlour-train` command."""

import argparse
import dataclasses
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import parlour_train
from parlour_agents.commands import Parser, add_option_flag, add_scale_flags, run_command
from parlour_agents.documents import parse_assignments, parse_value
from parlour_agents.jobs import run_jobs
from parlour_envs.core.files import write_atomically
from parlour_envs.core.options import brief
from parlour_envs.registry import GAMES
from parlour_train.config import Config, Settings, load_config

INTERRUPTED = 130
MOST_SEEDS = 10_000


def _parser(algo: str | None) -> Parser:
    settings = [f"  {name:15}{allowed.meaning}" for name, allowed in Settings.allowed().items()]
    parser = Parser(description="Train an agent by self-play.", epilog="settings for --set:\n" + "\n".join(settings))
    add = parser.add_argument
    add("--game", nargs="+", action="extend", metavar="NAME", help=f"one or more of {', '.join(GAMES)}; or all")
    add("--config", type=Path, metavar="FILE", help="a TOML file to use in place of the game's preset")
    add("--steps", type=parse_value, metavar="N", help="decisions by the learner")
    add("--seed", type=int, metavar="S")
    add("--seeds", metavar="LIST", help="train one run for each seed, such as 0-4 or 1,3,7")
    add("--out", type=Path, metavar="DIR", help="where to save (default: a new folder under runs/)")
    add_option_flag(parser)
    add("--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="a training setting")
    add("--algo", type=str.lower, choices=("ppo", "dqn"), help=f"the learner (default: {algo or 'ppo'})")
    add("--opponents", nargs="+", action="extend", metavar="AGENT", help="self (the default) or any agents")
    add("--exploit", metavar="AGENT", help="train a best response against this frozen agent")
    add("--resume", type=Path, metavar="DIR", help="carry on a run from its last checkpoint")
    add("--device", help="cpu (the default), cuda, mps, or auto for a GPU where there is one")
    add_scale_flags(parser)
    return parser


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= MOST_SEEDS - len(seeds):
            raise ValueError(f"--seeds takes up to {MOST_SEEDS:,} seeds, such as 0-4 or 1,3,7, not {brief(text)}.")
        seeds += span
    return list(dict.fromkeys(seeds))


def _train_one(config: Config, folder: Path | None, quiet: bool) -> tuple[str, dict[Path, bytes], bool]:
    """Train in `folder`. With none, this may be another machine, so the run's files are sent back."""
    from parlour_train.runs import start_run

    with tempfile.TemporaryDirectory() as spare:
        result = start_run(config, folder or spare, quiet)
        files = {path.relative_to(spare): path.read_bytes() for path in Path(spare).rglob("*") if path.is_file()}
        return result.report.replace(spare, "{folder}"), files, result.interrupted


def _train_many(configs: list[Config], arguments: argparse.Namespace) -> int:
    from parlour_train.runs import check_unused, new_folder
    from parlour_train.trainer import Trainer

    for config in {config.game: config for config in configs}.values():
        Trainer(config, "")  # every mistake is found before any run starts
    several_games, root = len({config.game for config in configs}) > 1, arguments.out or new_folder("batch")
    folders = [
        root / (config.game.name if several_games else "") / (f"seed-{config.settings.seed}" if arguments.seeds else "")
        for config in configs
    ]
    for folder in folders:
        check_unused(folder)
    on_ray = arguments.ray is not None
    quiet = on_ray or arguments.workers > 1
    jobs = [(config, None if on_ray else folder, quiet) for config, folder in zip(configs, folders, strict=True)]
    for index, (report, files, interrupted) in run_jobs(_train_one, jobs, arguments.workers, arguments.ray, "runs"):
        for name, content in files.items():
            write_atomically(folders[index] / name, content)
        print(f"\n{configs[index].game.title}, seed {configs[index].settings.seed}")
        print(report.replace("{folder}", str(folders[index])), flush=True)
        if interrupted:
            return INTERRUPTED
    return 0


def _train(arguments: argparse.Namespace, algo: str | None) -> int:
    flags = ("steps", "seed", "algo", "opponents", "exploit", "device")
    settings: dict[str, Any] = parse_assignments(arguments.set, "--set")
    settings |= {name: getattr(arguments, name) for name in flags if getattr(arguments, name) is not None}
    for first, second in (("seed", "seeds"), ("opponents", "exploit")):
        if getattr(arguments, first) is not None and getattr(arguments, second) is not None:
            raise ValueError(f"Give --{first} or --{second}, not both.")
    if arguments.resume:
        if given := [name for name in ("config", "out", "option", "seeds") if getattr(arguments, name)]:
            raise ValueError(f"A resumed run keeps its config and its folder, so --{given[0]} cannot be given.")
        result = parlour_train.resume(arguments.resume, game=(arguments.game or [None])[0], **settings)
    else:
        games = list(GAMES) if arguments.game == ["all"] else arguments.game or [None]
        options, settings = parse_assignments(arguments.option, "--option"), ({"algo": algo} if algo else {}) | settings
        loaded = [load_config(game, arguments.config, options, settings) for game in games]
        configs = list({config.game: config for config in loaded}.values())
        if arguments.seeds:
            configs = [
                dataclasses.replace(config, settings=dataclasses.replace(config.settings, seed=seed))
                for config in configs
                for seed in parse_seeds(arguments.seeds)
            ]
        parlour_train.require_torch()
        if arguments.seeds or len(configs) > 1 or arguments.ray is not None:
            return _train_many(configs, arguments)
        from parlour_train.runs import start_run

        result = start_run(configs[0], arguments.out, quiet=False)
    print(result.report)
    return INTERRUPTED if result.interrupted else 0


def main(argv: Sequence[str] | None = None, algo: str | None = None) -> int:
    parser = _parser(algo)
    return run_command(parser, lambda: _train(parser.parse_args(argv), algo))
