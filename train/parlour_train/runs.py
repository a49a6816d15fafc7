"""Starting and resuming runs: their folders, and the report at the end."""

import itertools
import json
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parlour_agents import load
from parlour_agents.neural import NeuralAgent
from parlour_agents.statistics import Estimate
from parlour_envs.core.files import write_atomically
from parlour_envs.registry import find_game
from parlour_train.checkpoints import CHECKPOINT, Checkpoint
from parlour_train.config import Config, agent_name, load_config, parse_config
from parlour_train.progress import measure, read_estimate
from parlour_train.trainer import Trainer

CONFIG = "config.toml"


@dataclass(frozen=True)
class Result:
    """What a run made. `payoffs` and `win_rates` are against a table of each rival, and empty if it was interrupted."""

    folder: Path
    agent: NeuralAgent
    payoffs: dict[str, Estimate]
    win_rates: dict[str, Estimate]
    report: str
    interrupted: bool

    def __fspath__(self) -> str:
        return str(self.folder)


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(
            f"{folder} already exists, and a run is never overwritten. Choose another --out, or --resume it."
        )


def new_folder(label: str) -> Path:
    """Make a folder under `runs/` that no other run has, even one that starts at the same moment."""
    stem = Path("runs") / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in itertools.count(1):
        folder = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
        if not folder.exists():
            try:
                folder.mkdir(parents=True)
                break
            except FileExistsError:
                if not folder.exists():
                    raise
    return folder


def command_for(config: Config) -> str:
    """The command that repeats a run: all in which it differs from the game's preset."""
    mine, preset = config.as_json(), load_config(config.game, None, {}, {}).as_json()
    if mine["shaping"] != preset["shaping"]:
        return f"parlour-train --config {CONFIG}"
    words = ["parlour-train", "--game", config.game.name]
    for name, value in mine.items():
        if value == preset.get(name) or name == "options" or (name == "opponents" and "exploit" in mine):
            continue
        if name in ("algo", "steps", "seed", "opponents", "exploit", "device"):
            words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
        else:
            words += ["--set", f"{name}={json.dumps(value, separators=(',', ':'))}"]
    for name, value in config.options.items():
        words += ["--option", f"{name}={json.dumps(value, separators=(',', ':'))}"]
    return shlex.join(words)


def start_run(config: Config, out: str | Path | None, quiet: bool) -> Result:
    if out is not None:
        check_unused(Path(out))
    trainer = Trainer(config, command_for(config))
    folder = new_folder(config.game.name) if out is None else Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CHECKPOINT.parent).mkdir()  # fails if another run has just taken the folder
    write_atomically(folder / CONFIG, config.as_toml())
    return _finish(trainer, folder, quiet)


def resume_run(folder: Path, game: str | None, changes: Mapping[str, Any], quiet: bool) -> Result:
    if fixed := set(changes) - {"steps", "device"}:
        raise ValueError(
            f"A resumed run keeps its settings, so {fixed.pop()} cannot be set. Only steps and device can."
        )
    if (folder / CONFIG).is_file() and not (folder / CHECKPOINT).exists():  # it was killed as it started
        config = load_config(game, folder / CONFIG, {}, changes)
        return _finish(Trainer(config, command_for(config)), folder, quiet)
    checkpoint = Checkpoint.read(folder)
    config = parse_config(checkpoint.record["config"] | dict(changes))
    if game is not None and find_game(game) is not config.game:
        raise ValueError(f"{folder} is a run of {config.game.name}, not {game}.")
    trainer = Trainer(config, command_for(config), checkpoint)
    write_atomically(folder / CONFIG, config.as_toml())
    return _finish(trainer, folder, quiet)


def _finish(trainer: Trainer, folder: Path, quiet: bool) -> Result:
    trainer.run(folder, quiet)
    config, agent = trainer.config, trainer.agent()
    if trainer.interrupted:
        command = shlex.join(["parlour-train", "--resume", str(folder)])
        report = f"Stopped and saved at step {trainer.steps:,}. Carry on with: {command}"
        return Result(folder, agent, {}, {}, report, True)
    deals, players = 5 * config.settings.eval_deals, config.rules.num_players
    final = measure(agent, trainer.rivals, config.rules, deals, "final") | {"deals": deals}
    payoffs, wins = (
        {name: read_estimate(final, f"{what}_{name}") for name in trainer.rivals} for what in ("payoff", "wins")
    )
    lines = [
        f"On {deals:,} fresh deals, each played from all {players} seats (95% intervals; parity is {1 / players:.1%}):"
    ]
    for name, rival in trainer.rivals.items():
        lines.append(f"  against {rival.name}: win rate {wins[name].as_percent()}, payoff {payoffs[name]}")
    if config.exploit is not None:
        final["target_version"] = load(config.exploit, config.game).version
        gain = f"The best response gains {payoffs['target']} over parity"
        lines.append(f"{gain}: a lower bound on the exploitability of {agent_name(config.exploit)}.")
    agent = trainer.agent(final=final)
    agent.save(folder)
    lines += [f"Saved in {folder}, with the best so far in {folder / 'best'}. To load it:"]
    lines += [f"  parlour_agents.load({str(folder)!r}, game={config.game.name!r})"]
    return Result(folder, agent, payoffs, wins, "\n".join(lines), False)
