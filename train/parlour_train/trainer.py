"""One run of training, from top to bottom."""

import contextlib
import importlib.metadata
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from tqdm.auto import tqdm

import parlour_envs
from parlour_agents import load
from parlour_agents.arena import stopping
from parlour_agents.arena.duplicate import generator
from parlour_agents.loading import baseline_name
from parlour_agents.players.network import layer_shapes
from parlour_agents.players.neural import NeuralAgent
from parlour_agents.players.trained import LARGEST_WEIGHTS, TrainedAgent
from parlour_agents.players.wiring import declared_reads, stored_reads, wiring
from parlour_envs.core.options import brief
from parlour_envs.inputs import as_list
from parlour_train.checkpoints import Checkpoint, save_checkpoint
from parlour_train.collecting import Collector
from parlour_train.config import SHARED, Config
from parlour_train.dqn import DQN
from parlour_train.exporting import as_onnx, sample_decisions
from parlour_train.network import Network
from parlour_train.policies import ModuleAgent, check_module, make_module
from parlour_train.ppo import PPO
from parlour_train.progress import Rival, Row, TolerantLog, measure, write_progress
from parlour_train.seats import SeatVecEnv
from parlour_train.selfplay import OpponentPool

CHECKPOINT_SECONDS = 10
_SAMPLE_GAMES, _SAMPLE_DECISIONS = 64, 6144  # whose observations set the scale of our network's inputs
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


def _own_module(config: Config) -> torch.nn.Module:
    module = make_module(config.policy, config.game, config.settings.width)
    check_module(module, config.game, sample_decisions(config.game)[0])
    return module


def as_callbacks(given: Any) -> list[BaseCallback]:
    callbacks = [] if given is None else as_list(given)
    if not all(isinstance(each, BaseCallback) or (callable(each) and not isinstance(each, type)) for each in callbacks):
        raise ValueError(f"callback must be an SB3 callback, a function or a list of them, not {brief(given)}.")
    return [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in callbacks]


def check_config(config: Config, here: bool = True) -> None:
    """Find what mistakes remain in a config, before anything is written. Unless `here`, another machine will train."""
    OpponentPool(config)
    if here:
        pick_device(config.device)
    if config.policy != SHARED:
        with torch.random.fork_rng(devices=[]):
            as_onnx(_own_module(config), config.game, greedy=False)
        return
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

    def __init__(
        self, config: Config, command: str, checkpoint: Checkpoint | None = None, callbacks: Sequence[BaseCallback] = ()
    ) -> None:
        super().__init__()
        self.config, self.command, self.settings = config, command, config.settings
        self.pool, self.device = OpponentPool(config), pick_device(config.device)
        self.baseline = load(baseline_name(config.game), config.game)
        self.rivals: dict[str, Rival] = {
            each.name: [(each, 1)] for each in (load("random", config.game), self.baseline)
        }
        if config.exploit is not None:
            self.rivals = {"target": list(zip(self.pool.fixed, self.pool.fixed_shares, strict=True))}
        self._callbacks, self._greedy = callbacks, config.settings.algo == "dqn"
        self._exported: tuple[int, TrainedAgent] | None = None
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
        # Torch's idle threads would spin on the cores that compiled code is using.
        is_compiled = self.config.policy == SHARED and not self._greedy and self.device.type == "cpu"
        threads = 1 if is_compiled else settings.threads or 1
        with bar as self.bar, stopping.listening(), stopping.holding(), _torch_threads(threads):
            set_random_seed(int(self._rng.integers(2**32)))
            self.network, built = self._new_network(), False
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

    def _new_network(self) -> Any:
        if self.config.policy != SHARED:
            return _own_module(self.config)
        return Network(self.config.game, self.settings.width, self.settings.item_width, self.reads)

    def _learn(self) -> None:
        self._save()
        if (remaining := self.settings.steps - self.steps) > 0:
            self.model.learn(remaining, [self, *self._callbacks], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        self._after_update()

    def _stop_if_asked(self) -> None:
        """The request may have come while it was held off, or have been swallowed by a library."""
        if stopping.requested():
            raise KeyboardInterrupt

    def agent(self, **more: Any) -> TrainedAgent:
        """The policy as it is now."""
        training = {"command": self.command, "steps": self.steps, "seconds": self._seconds(), **more}
        training |= {"resumed_at": self.resumed_at} if self.resumed_at else {}
        training |= {"config": self.config.as_json(), "versions": package_versions(), "progress": self.rows}
        agent = self._player() if self.config.policy == SHARED else self._portable()
        agent.about = {"options": self.config.rules.as_json(), "training": training}
        return agent

    def _portable(self) -> TrainedAgent:
        """An export takes a second or so, and is kept until the weights change."""
        if not self._exported or self._exported[0] != self.steps:
            self._exported = self.steps, as_onnx(self.network, self.config.game, self._greedy)
        return self._exported[1]

    def _player(self, weights: dict[str, Any] | None = None) -> TrainedAgent:
        """A frozen copy of the policy, or one with these weights."""
        if self.config.policy != SHARED:
            return ModuleAgent(self.config.game, self.network, self._greedy, weights)
        return NeuralAgent(self.config.game, weights or self.network.export(), self._greedy, None, 0, self.reads)

    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def _build(self) -> None:
        config, settings = self.config, self.settings
        opponents, seed = self.pool.agents(self.baseline, self.baseline), int(self._rng.integers(2**62))
        self.env = SeatVecEnv(config.game, config.mix, opponents, settings.n_envs, seed, settings.reward_scale)
        self.env.shares = self.pool.shares
        if self.checkpoint is None and config.policy == SHARED:
            practice = Collector(config.game, config.mix, [None], np.ones(1), _SAMPLE_GAMES, seed + 1)
            self.network.fit_inputs(torch.as_tensor(practice.collect(self.baseline, _SAMPLE_DECISIONS).observations))
        if self._greedy:
            self.model = DQN(self.env, self.network, settings, self.device)
        else:
            tables = (self.pool.agents(None, self.baseline), self.pool.shares, settings.n_envs, seed)
            collector = Collector(config.game, config.mix, *tables, settings.threads or 1)
            self.model = PPO(self.env, self.network, settings, self.device, collector)
            self.model.watched = bool(self._callbacks)
            if self.checkpoint is None:
                self.model.imitate(self.baseline, min(settings.imitate, settings.steps), self._rng)
        self.model.num_timesteps = self.steps
        if self.checkpoint:
            self.checkpoint.restore(self.model.policy)
            self.pool.snapshots = list(map(self._player, self.checkpoint.snapshots()))

    def _on_rollout_start(self) -> None:
        self._after_update()
        if past := self.pool.past_self(self._player, self.steps / self.settings.steps, self._rng):
            if isinstance(self.model, PPO):
                self.model.collector.seat(self.pool.agents(None, past))
            else:
                self.env.opponents[:] = self.pool.agents(self._player(), past)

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
        if time.monotonic() > self._next_save:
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
        began = time.monotonic()
        with stopping.holding():
            save_checkpoint(self.folder, self.model.policy, self.pool.snapshots, record)
            self.agent().save(self.folder)
            self._saved()
        self._next_save = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
