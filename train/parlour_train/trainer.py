"""One run of training, from top to bottom."""

import contextlib
import importlib.metadata
import platform
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from tqdm.auto import tqdm

import parlour_envs
from parlour_agents import load
from parlour_agents.arena import stopping
from parlour_agents.arena.duplicate import generator
from parlour_agents.loading import baseline_name
from parlour_agents.players.network import layer_shapes
from parlour_agents.players.neural import LARGEST_WEIGHTS, NeuralAgent
from parlour_agents.players.wiring import declared_reads, stored_reads, wiring
from parlour_train import warmup
from parlour_train.checkpoints import Checkpoint, save_checkpoint
from parlour_train.config import Config
from parlour_train.dqn import DQN
from parlour_train.network import Network
from parlour_train.ppo import PPO
from parlour_train.progress import Row, TolerantLog, measure, write_progress
from parlour_train.seats import SeatVecEnv
from parlour_train.selfplay import OpponentPool

CHECKPOINT_SECONDS = 10
_PACKAGES = ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "pettingzoo")


def pick_device(name: str) -> torch.device:
    """`auto` is a GPU where there is one."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    kind, _, number = name.partition(":")
    if name == "auto":
        return torch.device(present[0])
    if kind not in present or (number and not (number.isdigit() and int(number) < torch.cuda.device_count())):
        raise ValueError(f"The device {name!r} is not available here. Choose from: auto, {', '.join(present)}.")
    return torch.device(name)


def check_config(config: Config, here: bool = True) -> None:
    """Find what mistakes remain in a config, before anything is written. Unless `here`, another machine will train."""
    OpponentPool(config)
    if here:
        pick_device(config.device)
    shapes = layer_shapes(wiring(config.game), config.settings.width, config.settings.item_width).values()
    if (size := sum(4 * (inputs + 1) * outputs + 200 for inputs, outputs in shapes)) > LARGEST_WEIGHTS:
        raise ValueError(
            f"That network would take {size >> 20} MB, and an agent may have {LARGEST_WEIGHTS >> 20}. Lower width."
        )


def package_versions() -> dict[str, str]:
    ours = {"parlour-envs": parlour_envs.__version__, "python": platform.python_version()}
    return ours | {name: importlib.metadata.version(name) for name in _PACKAGES}


@contextlib.contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainer(BaseCallback):
    """Making one writes nothing. SB3 calls it back as it learns."""

    def __init__(self, config: Config, command: str, checkpoint: Checkpoint | None = None) -> None:
        super().__init__()
        self.config, self.command, self.settings = config, command, config.settings
        self.pool, self.device = OpponentPool(config), pick_device(config.device)
        self.baseline = load(baseline_name(config.game), config.game)
        self.rivals = {"random": load("random", config.game), self.baseline.name: self.baseline}
        if config.exploit is not None:
            self.rivals = {"target": self.pool.fixed[0]}
        self.checkpoint, record = checkpoint, checkpoint.record if checkpoint else {}
        self.steps: int = record.get("steps", 0)
        self.rows: list[Row] = record.get("rows", [])
        self.resumed_at: list[int] = record.get("resumed_at", []) + [self.steps] * (
            0 < self.steps < self.settings.steps
        )
        self.reads = stored_reads(config.game, record.get("reads")) if checkpoint else declared_reads(config.game)
        self.trial_rules, self.interrupted = config.trial_rules, False
        self._began = time.monotonic() - record.get("seconds", 0)
        self._rng = generator("run", self.settings.seed, self.steps)

    def run(self, folder: Path, quiet: bool, saved: Callable[[], None] = lambda: None) -> None:
        """Train to the end, or until asked to stop. `saved` is called after each save.

        The folder then holds the agent and a checkpoint, unless the stop came during the warm start.
        """
        self.folder, self._saved, settings = folder, saved, self.settings
        bar = tqdm(
            desc=self.config.game.title,
            total=settings.steps,
            initial=self.steps,
            unit=" steps",
            unit_scale=True,
            disable=quiet,
            mininterval=0.5,
        )
        with bar as self.bar, stopping.listening(), stopping.holding(), _torch_threads(settings.threads):
            set_random_seed(int(self._rng.integers(2**32)))
            self.network, built = Network(self.config.game, settings.width, settings.item_width, self.reads), False
            try:
                with stopping.holding(False):
                    self._stop_if_asked()
                    self._build()
                    self.model.set_logger(Logger(None, [TolerantLog(folder)]))
                    built = True
                    self._learn()
            except KeyboardInterrupt:
                self.interrupted = True
            if built:
                self._save()
                self.model.logger.close()

    def _learn(self) -> None:
        self._save()
        if (remaining := self.settings.steps - self.steps) > 0:
            self.model.learn(remaining, self, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        self._after_update()

    def _stop_if_asked(self) -> None:
        """The request may have come while it was held off, or have been swallowed by a library."""
        if stopping.requested():
            raise KeyboardInterrupt

    def agent(self, **more: Any) -> NeuralAgent:
        """The policy as it is now."""
        training = {"command": self.command, "steps": self.steps, "seconds": self._seconds(), **more}
        training |= {"resumed_at": self.resumed_at} if self.resumed_at else {}
        training |= {"config": self.config.as_json(), "versions": package_versions(), "progress": self.rows}
        return self._player({"options": self.config.rules.as_json(), "training": training})

    def _player(self, about: dict[str, Any] | None = None) -> NeuralAgent:
        return NeuralAgent(self.config.game, self.network.export(), self.settings.algo == "dqn", about, 0, self.reads)

    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def _build(self) -> None:
        config, settings = self.config, self.settings
        opponents, seed = self.pool.agents(self.baseline), int(self._rng.integers(2**62))
        self.env = SeatVecEnv(config.game, config.mix, opponents, settings.n_envs, seed, settings.reward_scale)
        self.env.shares = self.pool.shares
        if self.checkpoint is None:
            practice = SeatVecEnv(config.game, config.mix, [self.baseline], settings.n_envs, seed + 1)
            warmup.fit_inputs(self.network, practice, self.baseline, self._rng)
            if settings.algo == "ppo":
                warmup.imitate(self.network, practice, self.baseline, min(settings.imitate, settings.steps), self._rng)
        self.model = (PPO if settings.algo == "ppo" else DQN)(self.env, self.network, settings, self.device)
        self.model.num_timesteps = self.steps
        if self.checkpoint:
            self.checkpoint.restore(self.model.policy)
            greedy = settings.algo == "dqn"
            self.pool.snapshots = [
                NeuralAgent(config.game, each, greedy, reads=self.reads) for each in self.checkpoint.snapshots()
            ]

    def _on_rollout_start(self) -> None:
        self._after_update()
        self.pool.refresh(self.env, self._player(), self.steps / self.settings.steps, self._rng)

    def _on_step(self) -> bool:
        self._stop_if_asked()
        return True

    def _after_update(self) -> None:
        self.steps, settings = self.model.num_timesteps, self.settings
        self.bar.update(min(self.steps, settings.steps) - self.bar.n)
        stage = min(self.steps, settings.steps) * settings.evaluations // settings.steps
        if not self.rows or stage > self.rows[-1]["steps"] * settings.evaluations // settings.steps:
            self._evaluate()
        if episodes := self.model.ep_info_buffer:
            self.logger.record("rollout/ep_rew_mean", np.mean([episode["r"] for episode in episodes]))
        self.logger.dump(self.steps)
        if time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
            self._save()

    def _evaluate(self) -> None:
        results = measure(self._player(), self.rivals, self.trial_rules, self.settings.eval_deals, "progress")
        with stopping.holding():
            self._record(results)
        self._stop_if_asked()

    def _record(self, results: Row) -> None:
        self.rows.append({"steps": self.steps, "seconds": self._seconds(), **results})
        for name in self.rivals:
            self.logger.record(f"eval/payoff_{name}", results[f"payoff_{name}"])
            self.logger.record(f"eval/wins_{name}", results[f"wins_{name}"])
        self.bar.set_postfix_str("wins " + ", ".join(f"{results[f'wins_{name}']:.0%} v {name}" for name in self.rivals))
        write_progress(
            self.folder, self.rows, list(self.rivals), f"{self.config.game.title}, {self.settings.algo.upper()}"
        )
        yardstick = f"payoff_{list(self.rivals)[-1]}"
        if results[yardstick] >= max(row[yardstick] for row in self.rows):
            self.agent().save(self.folder / "best")
        self._save()

    def _save(self) -> None:
        record = {"config": self.config.as_json(), "command": self.command, "steps": self.steps}
        record |= {"seconds": self._seconds(), "rows": self.rows, "reads": self.reads, "resumed_at": self.resumed_at}
        with stopping.holding():
            save_checkpoint(self.folder, self.model.policy, self.pool.snapshots, record)
            self.agent().save(self.folder)
            self._saved()
        self._saved_at = time.monotonic()
