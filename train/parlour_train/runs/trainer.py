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
from parlour_agents.jobs import stopping
from parlour_agents.evaluation.duplicate import generator
from parlour_agents.loading import baseline_name
from parlour_agents.policies.trained_options import values_among
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.policies.network_inputs import stored_reads
from parlour_agents.solving.solvers import BestResponse
from parlour_agents.solving.exact_exploitability import measure_on
from parlour_envs.core.options import brief
from parlour_envs.utils.checks import as_list
from parlour_envs.trees.walking import survey, tree_options
from parlour_train.runs.checkpoints import Checkpoint, save_checkpoint
from parlour_train.rollouts.collector import Collector
from parlour_train.runs.config import SHARED, Config
from parlour_train.learners.dqn import DQN
from parlour_train.runs.mixed_rules import AdvantageScaler
from parlour_train.learners.ppo import PPO
from parlour_train.runs.progress import Rival, Row, TolerantLog, draw_progress, measure, tree_for, write_progress
from parlour_train.rollouts.vec_env import SeatVecEnv
from parlour_train.learners.opponent_pool import OpponentPool
from parlour_train.models.trained_network import Trainee, check_network
from parlour_envs.seating.opponent_mix import SELF, OpponentMix
from parlour_envs.errors import InputError

CHECKPOINT_SECONDS = 10
_SLOW_FILE_SECONDS = 20  # between drawings of the curve, and at least between exports to ONNX
_SAMPLE_GAMES, _SAMPLE_DECISIONS = 64, 6144  # whose observations set the scale of our network's inputs
_PACKAGES = ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "pettingzoo")


def pick_device(name: str) -> torch.device:
    """`auto` is a GPU where there is one."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    kind, _, number = name.partition(":")
    if name == "auto":
        return torch.device(present[0])
    if kind not in present or (number and not (number.isdigit() and int(number) < torch.cuda.device_count())):
        raise InputError(f"The device {name!r} is not available here. Choose from: auto, {', '.join(present)}.")
    return torch.device(name)


def as_callbacks(given: Any) -> list[BaseCallback]:
    callbacks = [] if given is None else as_list(given)
    if not all(isinstance(each, BaseCallback) or (callable(each) and not isinstance(each, type)) for each in callbacks):
        raise InputError(f"callback must be an SB3 callback, a function or a list of them, not {brief(given)}.")
    return [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in callbacks]


def check_config(config: Config, here: bool = True) -> None:
    """Find what mistakes remain in a config, before anything is written. Unless `here`, another machine will train."""
    OpponentPool(config)
    if here:
        pick_device(config.device)
    check_network(config)
    if config.settings.from_target:
        config.starting_agent()
    if config.settings.exploitability == "always":
        survey(config.game, tree_options(config.trial_rules))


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
        self._callbacks = callbacks
        self._best: tuple[TrainedAgent, dict[str, Any]] | None = None  # waiting to be written
        self.checkpoint, record = checkpoint, checkpoint.record if checkpoint else {}
        self.steps: int = record.get("steps", 0)
        self.rows: list[Row] = record.get("rows", [])
        self.resumed_at: list[int] = record.get("resumed_at", []) + [self.steps] * (
            0 < self.steps < self.settings.steps
        )
        self._start = config.starting_agent() if config.settings.from_target and not checkpoint else None
        self.reads = self._start.reads if self._start else config.reads
        if checkpoint:
            self.reads = stored_reads(config.game, record.get("reads"))
        self.trial_rules, self.interrupted = config.trial_rules, False
        self._trained_on = values_among([config.rules, *config.mix[: self.settings.n_envs]])
        self._began = time.monotonic() - record.get("seconds", 0)
        self._next_drawing = time.monotonic() + _SLOW_FILE_SECONDS
        self._next_agents = 0 if config.policy == SHARED else self._next_drawing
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
        is_compiled = self.config.policy == SHARED and settings.algo == "ppo" and self.device.type == "cpu"
        threads = 1 if is_compiled else settings.threads or 1
        with bar as self.bar, stopping.listening(), stopping.holding(), _torch_threads(threads):
            set_random_seed(int(self._rng.integers(2**32)))
            self.trainee, built = Trainee(self.config, self.reads), False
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
                self._draw()
                self._save(last=True)
                self.model.logger.close()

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
        return self._described(self.trainee.player(), self._training(**more))

    def _training(self, **more: Any) -> dict[str, Any]:
        training = {"command": self.command, "steps": self.steps, "seconds": self._seconds(), **more}
        training |= {"resumed_at": self.resumed_at} if self.resumed_at else {}
        return training | {"config": self.config.as_json(), "versions": package_versions(), "progress": self.rows[:]}

    def _described(self, player: TrainedAgent, training: dict[str, Any]) -> TrainedAgent:
        agent = self.trainee.portable(player, training["steps"])
        agent.about = {"options": self.config.rules.as_json(), "trained_on": self._trained_on, "training": training}
        return agent

    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def _build(self) -> None:
        config, settings, network = self.config, self.settings, self.trainee.network
        self.tree = tree_for(config)
        opponents, seed = self.pool.agents(self.baseline, self.baseline), int(self._rng.integers(2**62))
        self.env = SeatVecEnv(
            config.game, config.mix, OpponentMix(opponents, self.pool.shares), settings.n_envs, seed, settings.reward_scale, config.observation_options
        )
        if self.checkpoint is None and config.policy == SHARED:
            practice = Collector(config.game, config.mix, OpponentMix(SELF), _SAMPLE_GAMES, seed + 1, 1, config.observation_options)
            network.fit_inputs(torch.as_tensor(practice.collect(self.baseline, _SAMPLE_DECISIONS).observations))
        if self._start:
            network.start_from(self._start.weights)
        if settings.algo == "dqn":
            self.model = DQN(self.env, network, settings, self.device)
        else:
            tables = (OpponentMix(self.pool.agents(SELF, self.baseline), self.pool.shares), settings.n_envs, seed)
            collector = Collector(config.game, config.mix, *tables, settings.threads or 1, config.observation_options)
            self.model = PPO(self.env, network, settings, self.device, collector)
            self.model.watched = bool(self._callbacks)
            self.model.advantage_scaler = AdvantageScaler(config.mix, config.vary, settings.n_envs) if config.vary else None
            if self.checkpoint is None:
                self.model.imitate(self.baseline, min(settings.imitate, settings.steps), self._rng)
        self.model.num_timesteps = self.steps
        if self.checkpoint:
            self.checkpoint.restore(self.model.policy)
            self.pool.snapshots = list(map(self.trainee.player, self.checkpoint.snapshots()))

    def _on_rollout_start(self) -> None:
        self._after_update()
        if past := self.pool.past_self(self.trainee.player, self.steps / self.settings.steps, self._rng):
            if isinstance(self.model, PPO):
                self.model.collector.seat(self.pool.agents(SELF, past))
            else:
                self.env.opponents = self.pool.agents(self.trainee.player(), past)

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
        player = self.trainee.player()
        results = measure(player, self.rivals, self.trial_rules, self.settings.eval_deals, "progress")
        if self.tree and self.config.exploit is None:
            results["exploitability"] = round(measure_on(self.tree, BestResponse(player)), 6)
        with stopping.holding():
            self._record(results)
        self._stop_if_asked()

    def _record(self, results: Row) -> None:
        self.rows.append({"steps": self.steps, "seconds": self._seconds(), **results})
        for name in self.rivals:
            self.logger.record(f"eval/payoff_{name}", results[f"payoff_{name}"])
            self.logger.record(f"eval/wins_{name}", results[f"wins_{name}"])
        shown = "wins " + ", ".join(f"{results[f'wins_{name}']:.0%} v {name}" for name in self.rivals)
        if "exploitability" in results:
            self.logger.record("eval/exploitability", results["exploitability"])
            shown += f", exploitability {results['exploitability']:.3f}"
        self.bar.set_postfix_str(shown)
        write_progress(self.folder, self.rows)
        yardstick = f"payoff_{list(self.rivals)[-1]}"
        if results[yardstick] >= max(row[yardstick] for row in self.rows):
            self._best = self.trainee.player(), self._training()
        if time.monotonic() > self._next_drawing:
            self._draw()
        self._save()

    def _draw(self) -> None:
        if self.rows:
            title = f"{self.config.game.title}, {self.settings.algo.upper()}"
            draw_progress(self.folder, self.rows, list(self.rivals), title)
        self._next_drawing = time.monotonic() + _SLOW_FILE_SECONDS

    def _save(self, last: bool = False) -> None:
        record = {"config": self.config.as_json(), "command": self.command, "steps": self.steps}
        record |= {"seconds": self._seconds(), "rows": self.rows, "reads": self.reads, "resumed_at": self.resumed_at}
        with stopping.holding():
            save_checkpoint(self.folder, self.model.policy, self.pool.snapshots, record)
            if last or time.monotonic() > self._next_agents:
                self._save_agents()
            self._saved()
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def _save_agents(self) -> None:
        began = time.monotonic()
        if self._best:
            self._described(*self._best).save(self.folder / "best")
        self.agent().save(self.folder)
        self._best = None
        if not self.trainee.is_ours:
            self._next_agents = time.monotonic() + max(_SLOW_FILE_SECONDS, 20 * (time.monotonic() - began))
