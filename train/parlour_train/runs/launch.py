"""Starting and resuming a run, and the report at the end."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlour_agents.jobs import stopping
from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.formats.shell import command_line
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.solving.solvers import BestResponse
from parlour_agents.solving.exact_exploitability import Exploitability, measure_on
from parlour_envs.core.game import Game
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import CONFIG, Config, load_config
from parlour_train.runs.exploiting import greatest_gain
from parlour_train.runs.folders import CHECKPOINT, check_unused, claimed, new_folder
from parlour_train.runs.progress import Rival, measure, read_estimate
from parlour_train.runs.resuming import reopened, resume_command
from parlour_train.runs.trainer import Trainer, check_config


@dataclass(frozen=True)
class Result:
    """What a run made. `payoffs` and `win_rates` are against a table of each rival, and empty if it was interrupted."""

    folder: Path
    agent: TrainedAgent
    payoffs: dict[str, Estimate]
    win_rates: dict[str, Estimate]
    report: str
    interrupted: bool

    def __fspath__(self) -> str:
        return str(self.folder)


def command_for(config: Config) -> str:
    """The command that repeats a run: all in which it differs from the game's preset."""
    mine, preset = config.as_json(), load_config(config.game, None, {}, {}).as_json()
    if config.exploit is not None:  # what is left unsaid would then be settled for the target
        preset |= dict.fromkeys(("from_target", "imitate", "learning_rate", "ent_coef", "ent_kept"))
    tables_differ = mine["shaping"] != preset["shaping"] or mine["vary"] != preset["vary"]
    if tables_differ or not set(preset["options"]) <= set(mine["options"]):
        return command_line(
            ["parlour-train", "--config", CONFIG, *(["--game", config.game_code] * bool(config.game_code))]
        )
    words = ["parlour-train", "--game", config.game_code or config.game.short_id]
    for name, value in mine.items():
        if value == preset.get(name) or name == "options" or (name == "opponents" and "exploit" in mine):
            continue
        if name == "policy":
            words += ["--set", f"policy={value}"]
        elif name in ("algo", "steps", "seed", "opponents", "exploit", "device"):
            words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
        else:
            words += ["--set", f"{name}={json.dumps(value, separators=(',', ':'))}"]
    for name, value in config.options.items():
        words += ["--option", f"{name}={json.dumps(value, separators=(',', ':'))}"]
    return command_line(words)


def start_run(config: Config, out: str | Path | None, quiet: bool, callbacks: Sequence[Any] = ()) -> Result:
    if out is not None:
        check_unused(Path(out))
    config = config.with_agents_kept().with_threads()
    check_config(config)
    folder = new_folder(config.game.short_id) if out is None else Path(out)
    with claimed(config, folder):
        return _with_advice(carry_on(config, folder, quiet, callbacks=callbacks), config)


def resume_run(
    folder: Path, game: str | Game | None, changes: Mapping[str, Any], quiet: bool, callbacks: Sequence[Any] = ()
) -> Result:
    with reopened(folder, game, changes, check_config) as config:
        return _with_advice(carry_on(config, folder, quiet, callbacks=callbacks), config)


def _with_advice(result: Result, config: Config) -> Result:
    advice = f" Carry on with: {resume_command(result.folder, [config])}"
    return replace(result, report=result.report + advice) if result.interrupted else result


def carry_on(
    config: Config,
    folder: Path,
    quiet: bool,
    saved: Callable[[], None] = lambda: None,
    home: Path | None = None,
    callbacks: Sequence[Any] = (),
) -> Result:
    """Train in a folder that is held already, from its checkpoint if it has one. `home` is its name in the report."""
    checkpoint = Checkpoint.read(folder) if (folder / CHECKPOINT).exists() else None
    trainer = Trainer(config, command_for(config), checkpoint, callbacks)
    with stopping.listening(), stopping.holding():
        trainer.run(folder, quiet, saved)
        with contextlib.suppress(KeyboardInterrupt):
            if not (trainer.interrupted or stopping.requested()):
                result = _finish(trainer, home or folder)
                result.agent.save(folder)
                saved()
                return result
    begun = (folder / CHECKPOINT).exists()
    report = f"Stopped and saved at step {trainer.steps:,}." if begun else "Stopped before its first step."
    return Result(home or folder, trainer.agent(), {}, {}, report, True)


def _title(rival: Rival) -> str:
    return " and ".join(agent.name + f" ({share:.0%})" * (len(rival) > 1) for agent, share in rival)


def _solved(trainer: Trainer) -> Exploitability | None:
    """Of the agent that was trained, or of the one that was exploited. Unless asked, no time is spent on a search."""
    agent, *others = [each for each, _ in trainer.rivals.get("target", [(trainer.trainee.player(), 1)])]
    if not trainer.tree or others or (agent.searches and trainer.settings.exploitability == "auto"):
        return None
    return measure_on(trainer.tree, BestResponse(agent))


def _finish(trainer: Trainer, folder: Path) -> Result:
    config = trainer.config
    deals, players = 5 * config.settings.eval_deals, config.rules.num_players
    with stopping.holding(False):
        final = measure(trainer.trainee.player(), trainer.rivals, trainer.trial_rules, deals, "final") | {
            "deals": deals
        }
        solved, attempt = _solved(trainer), None if config.exploit is None else greatest_gain(trainer, final)
    payoffs, wins = (
        {name: read_estimate(final, f"{what}_{name}") for name in trainer.rivals} for what in ("payoff", "wins")
    )
    lines = [
        f"On {deals:,} fresh deals, each played from all {players} seats (95% intervals; parity is {1 / players:.1%}):"
    ]
    titles = {name: _title(rival) for name, rival in trainer.rivals.items()}
    for name, title in titles.items():
        lines.append(f"  against {title}: win rate {wins[name].as_percent()}, payoff {payoffs[name]}")
    if attempt:
        (first, _), *others = trainer.rivals["target"]
        final, lines = final | attempt.columns, lines + attempt.lines
        final["target_version"] = None if others else first.version
        gain = f"The best response gains {read_estimate(final, 'gain')} over parity"
        lines.append(f"{gain}: a lower bound on the exploitability of {titles['target']}.")
    if solved is not None:
        final["exploitability" if config.exploit is None else "target_exploitability"] = float(solved)
        lines.append(f"The exploitability of {titles.get('target', 'this agent')} is {solved.in_words()}.")
    lines += [f"Saved in {folder}, with the best so far in {folder / 'best'}. To load it:"]
    lines += [f"  parlour_agents.load({str(folder)!r}, game={config.game_code or config.game.short_id!r})"]
    return Result(folder, trainer.agent(final=final), payoffs, wins, "\n".join(lines), False)
