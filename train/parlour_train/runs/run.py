"""`Run` owns a training folder. Every learner uses it, whether the learner is ours or a user's script."""

import contextlib
import functools
import os
import secrets
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import labelled_rng
from parlour_agents.jobs import stopping
from parlour_agents.loading import load
from parlour_agents.policies.trained_agent import AGENT_FILE, TrainedAgent
from parlour_agents.tracks.definition import find_track
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, brief
from parlour_envs.errors import InputError
from parlour_envs.registry import OURS, find_game
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_envs.utils.checks import OrderError, as_list
from parlour_envs.utils.imports import names_code
from parlour_train.models.divergence import Diverged, has_broken_weights, overflows
from parlour_train.models.trained_network import freeze
from parlour_train.rollouts.collector import Collector
from parlour_train.runs import changed_games, track_rules
from parlour_train.runs.budget import CpuClock, LastWithinBudget
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import Config, check_options
from parlour_train.runs.continuing import KeptState, check_folder, check_same_run, check_state
from parlour_train.runs.evaluation import Evaluator, Row, check_exploitability
from parlour_train.runs.folders import locked, write_config
from parlour_train.runs.logs import Logs
from parlour_train.runs.report import Result, evaluated_result, final_evaluation, stopped_result
from parlour_train.runs.saved_agents import SavedAgents, package_versions
from parlour_train.runs.settings import Settings

CHECKPOINT_SECONDS = 10
_NEAR_THE_END = 0.95  # as a share of the budget
_AS_CONFIGURED: Any = object()
EvaluationHook = Callable[[Row], object]


class StoppedByHook(Exception):
    """Ends a learner's loop when `on_evaluation` asks for that. The launcher catches it."""


class Run:
    """Looks after a training folder for your own learner: its budget, evaluations, checkpoints, curves and agents.

    ```python
    state = {"net": net, "optimizer": optimizer}
    with parlour_train.Run("runs/mine", "gofish", steps=1_000_000, state=state) as run:
        games = run.collector(num_envs=256)
        while run.steps < run.total:
            rollout = games.collect(policy, 4096)
            ...  # your own update
            run.update(net)
    ```

    If the folder holds this run already, entering the block restores `state` and `run.steps`, so running the script
    again carries on. A larger `steps` extends a run that has finished.

    Leaving the block evaluates the last policy on new deals, and saves it as an agent. After Ctrl-C or SIGTERM, the
    next `update` saves the run and raises `KeyboardInterrupt`. After any other exception nothing more is saved, so the
    last checkpoint stays as it was. A network that has diverged is never saved: the run raises `InputError` instead.

    Args:
        folder: Where to keep the run.
        game: The game's name, such as `"gofish"`, or a `Game`.
        steps: The budget. A step is one decision by the learner. Give either `steps` or `track`.
        track: The name of a track of the benchmark, such as `"features-v1"`. The track then sets `steps`, `events`,
            `memory`, `evaluations` and `eval_deals`, and the run refuses whatever it knows to break the track's rules.
            The agent that is saved is the last one that `update` was given within the budget.
        seed: Fixes the deals and choices of the run's collectors. It does not seed torch.
        state: What to keep in the checkpoint, by name. Each value needs `state_dict` and `load_state_dict`, as a torch
            module, optimizer or scheduler has. Nothing is pickled.
        options: The game's options, for both training and evaluation. A track evaluates under its suite's options.
        events: The number of recent events that the policy is shown, as well as its observation. The default is 0.
        memory: Whether the policy is shown the fields of the observation that remember or infer. By default it is.
        greedy: Whether the agent takes its highest output, as a Q-network should. Otherwise it samples from its logits.
        evaluations: How many times to evaluate the policy as it trains. The default is 10.
        eval_deals: The number of deals in each evaluation, by default 200. The final evaluation has five times as many.
        exploitability: Whether to compute the exact exploitability too: `"always"`, `"never"`, or by default `"auto"`,
            which does so in a small game.
        quiet: Whether to leave out the progress bar and the report.

    Attributes:
        steps: The steps made so far. `collector` counts them for you. If you play games in another way, add to it.
        total: The budget of steps.
        game: The game.
        folder: The run's folder.
        rng: A NumPy generator that depends on the seed, and on the step at which the run was opened.
        result: The `Result`, once the block has ended.

    Raises:
        InputError: If an argument is not valid. Entering the block raises it if another process is using the folder,
            or if the folder holds anything but a run with the same game, track, seed, options, `events`, `memory` and
            `greedy`.
    """

    def __init__(
        self,
        folder: str | Path,
        game: str | Game,
        *,
        steps: int | None = None,
        track: str | None = None,
        seed: int = 0,
        state: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        events: int | None = None,
        memory: bool | None = None,
        greedy: bool = False,
        evaluations: int | None = None,
        eval_deals: int | None = None,
        exploitability: str | None = None,
        quiet: bool = False,
    ) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f'folder must be a path, such as "runs/mine", not {brief(folder)}.')
        found = find_game(game)
        if steps is None and track is None:
            raise InputError('A run needs a budget. Give steps, or a track such as track="features-v1".')
        on_track = None if track is None else find_track(track)
        values = {} if on_track is None else track_rules.default_settings(on_track, found)
        given = {
            "steps": steps,
            "events": events,
            "memory": memory,
            "evaluations": evaluations,
            "eval_deals": eval_deals,
            "exploitability": exploitability,
        }
        values |= {name: value for name, value in given.items() if value is not None}
        settings = Settings(seed=seed, **values)
        if on_track is not None:
            track_rules.check_settings(on_track, found, settings)
        game_code = game.strip() if isinstance(game, str) and names_code(game) else None
        checked_options = check_options(found, options or {})
        config = Config(found, settings, checked_options, is_script=True, track=on_track, game_code=game_code)
        check_exploitability(config)
        self._set_up(config, Path(folder), quiet)
        self.greedy = Allowed("", bool).check("greedy", greedy)
        if state is not None:
            check_state(state)
            self._given_state.update(state)

    @classmethod
    def from_config(
        cls,
        config: Config,
        folder: Path,
        quiet: bool,
        command: str,
        on_save: Callable[[], None] | None = None,
        reported_folder: Path | None = None,
        on_evaluation: EvaluationHook | None = None,
    ) -> Self:
        """Make the run for one of the algorithms in `learners/`. This is for Parlour's own launcher.

        The launcher has locked the folder and written the config already, because in a sweep that is done by another
        process, which may be on another machine.

        Args:
            config: The checked config.
            folder: Where this process writes.
            quiet: Whether to leave out the progress bar.
            command: The command that repeats the run, to be stored in agent.json.
            on_save: Called whenever files have been saved.
            reported_folder: The folder that the report names, if `on_save` sends the files there.
            on_evaluation: Called with the results of each evaluation. It returns False to stop the run.
        """
        run = cls.__new__(cls)
        run._set_up(config, folder, quiet)
        run._command = command
        run._on_save = on_save
        run._on_evaluation = on_evaluation
        run._reported_folder = reported_folder or folder
        return run

    def _set_up(self, config: Config, folder: Path, quiet: bool) -> None:
        self.config = config
        self.game = config.game
        self.folder = folder
        self.total = config.settings.steps
        self.steps = 0
        self.greedy = False
        self.result: Result | None = None
        self.saved_steps: int | None = None  # The step of the checkpoint on disk, if there is one.
        self.notes: dict[str, Any] = {}  # A learner's own JSON values, which are kept in the checkpoint.
        self._quiet = quiet
        self._command: str | None = None
        self._on_save: Callable[[], None] | None = None
        self._on_evaluation: EvaluationHook | None = None
        self._reported_folder = folder
        self._given_state: dict[str, Any] = {}
        self._next_checkpoint = 0.0
        self._resources: contextlib.ExitStack | None = None

    # Opening the folder

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as resources:
            resources.enter_context(stopping.listening())
            resources.enter_context(stopping.holding())
            if self.config.is_script:
                check_folder(self.folder)  # Taking the lock makes a file, so a stranger's folder is refused first.
                resources.enter_context(locked(self.folder))
            self._read_checkpoint()
            if self.config.is_script:
                check_same_run(self.folder, self._checkpoint, self.config, self.greedy)
                self._state.add(self._given_state)
                write_config(self.config, self.folder)
            self.rng = labelled_rng("run", self.config.settings.seed, self.steps)
            self._evaluator = Evaluator(self.config)
            self.logs = Logs(self.folder, self.config, list(self._evaluator.rivals), self.steps, self._quiet)
            resources.callback(self.logs.close)
            self._model: Any = None  # The argument of the latest `update`.
            self._clock = CpuClock(self._checkpoint.record.get("cpu_seconds", 0) if self._checkpoint else 0)
            self._resources = resources.pop_all()
        return self

    @property
    def is_resumed(self) -> bool:
        """Whether the folder had a checkpoint when the run was opened."""
        return self._checkpoint is not None

    @property
    def starting_agent(self) -> Agent | None:
        """The agent whose weights one of Parlour's learners copies first. A resumed run has none."""
        return None if self.is_resumed else self.config.starting_agent

    def _read_checkpoint(self) -> None:
        self._checkpoint = Checkpoint.find(self.folder)
        record = self._checkpoint.record if self._checkpoint else {}
        self.saved_steps = record.get("steps")
        self.steps = record.get("steps", 0)
        self.notes = record.get("notes", {})
        self._rows: list[Row] = record.get("rows", [])
        self._state = KeptState(self.folder, self._checkpoint)
        self._agents = SavedAgents(self.config, self.folder, self._checkpoint)
        self._began = time.monotonic() - record.get("seconds", 0)
        self._resumed_at: list[int] = record.get("resumed_at", [])
        self._within_budget = LastWithinBudget(self.folder, self._freeze)
        if self.config.track is not None:  # This lets the run tell its own saved agents from those of other runs.
            self.notes.setdefault("run_id", secrets.token_hex(8))
        if self.game not in OURS:  # Only our own games never change under one id.
            before = self.notes.get("fingerprints", [])
            self.notes["fingerprints"] = changed_games.fingerprints_played(self.game, before)
        if 0 < self.steps < self.total:
            self._resumed_at.append(self.steps)

    def add_state(self, state: Mapping[str, Any]) -> None:
        """Keep more objects in the checkpoint, and restore them now if the run is resumed.

        This is for objects that are made inside the block. Call it before the first `update`.

        Args:
            state: The objects by name, as for the argument `state` of `Run`.

        Raises:
            InputError: If an object cannot be saved, or if the checkpoint does not fit it.
        """
        self._check_is_open()
        self._state.add(state)

    # Training

    def collector(
        self, num_envs: int = 256, *, opponents: Any = _AS_CONFIGURED, players: Sequence[int] = (), **options: Any
    ) -> Collector:
        """Make a collector whose decisions count towards `steps`. A resumed run's collector deals new games.

        Args:
            num_envs: The number of games that are played side by side.
            opponents: As for `parlour_train.collector`. By default, your policy takes every seat.
            players: The numbers of players to mix, such as `[2, 3, 4]`.
            **options: Options of the game for these games only, such as `reward="score"`. The evaluations keep the
                run's own options.

        Returns:
            The collector. Call its `collect` for each rollout.

        Raises:
            InputError: If an argument is not valid.
        """
        self._check_is_open()
        if "events" in options or "memory" in options:
            raise InputError("Give events and memory to Run itself, because the saved agent needs them too.")
        config = self.config
        run_options = dict(config.options)
        if opponents is not _AS_CONFIGURED:
            given = OpponentMix(opponents)
            config = config.with_settings(opponents=given.choices, weights=given.shares)
        counts = as_list(players)
        if counts:
            if "num_players" in options or config.opponents.num_players is not None:
                raise InputError("Give players, num_players or a Lineup, but only one of them.")
            config = config.with_settings(players=counts)
        if counts or config.opponents.num_players is not None:
            run_options.pop("num_players", None)
        config = replace(config, options=run_options | options)

        seed = int(self.rng.integers(2**62))
        threads = config.settings.threads or 1
        loaded = config.load_opponents()
        collector = Collector(self.game, config.mix, loaded, num_envs, seed, threads, config.observation_options)
        collector.on_collect = self._count_steps
        if config.track is not None:
            collector.check_player = functools.partial(track_rules.check_player, run_id=self.notes["run_id"])
            for agent in loaded.agents:
                collector.check_player(agent)
        self._agents.note_rules(config.mix[:num_envs])
        return collector

    def _count_steps(self, decisions: int) -> None:
        self.steps += decisions

    def log(self, name: str, value: float) -> None:
        """Add a number to the run's TensorBoard log, at the next `update`.

        Args:
            name: The number's name, such as `"train/loss"`.
            value: The number, which may be a tensor with one element.
        """
        self._check_is_open()
        try:
            number = float(value.item() if hasattr(value, "item") else value)
        except (RuntimeError, TypeError, ValueError):  # torch raises the first for a tensor with several elements
            raise InputError(f"{name} must be one number, not {brief(value)}.") from None
        self.logs.logger.record(name, number)

    def update(self, model: Any) -> None:
        """Tell the run that the policy has changed. It evaluates, checkpoints and exports, if any of those is due.

        Args:
            model: The policy. This is usually a torch module that takes observations, and returns logits, or logits
                and values. It may be anything that `parlour_train.export` takes.

        Raises:
            InputError: If the model cannot be played or exported, or if training has diverged.
            KeyboardInterrupt: If Ctrl-C or SIGTERM has asked the run to stop.
        """
        self._check_is_open()
        if self._model is None:
            self._state.check_is_restored(self.steps)
        self._model = model
        self.steps = int(self.steps)  # A script may have added a NumPy integer, which JSON cannot hold.
        self._stay_within_budget()
        self.stop_if_asked()
        self.logs.show_steps(self.steps)
        if not self._rows or self._evaluations_due(self.steps) > self._evaluations_due(self._rows[-1]["steps"]):
            with self._clock.paused():
                self._evaluate()
        self.logs.logger.dump(self.steps)
        if time.monotonic() > self._next_checkpoint:
            with self._clock.paused():
                self._save()
        self.stop_if_asked()

    def _stay_within_budget(self) -> None:
        """On a track, a policy that has learned from too many steps gives way to the last policy that had not."""
        if self.config.track is None:
            return
        if self.steps <= self.total:
            self._within_budget.keep(self._model, self.steps)
            return
        with self._clock.paused(), stopping.holding():
            self._model = self._within_budget.policy()

    def stop_if_asked(self) -> None:
        """Raise `KeyboardInterrupt` if Ctrl-C or SIGTERM has come. Call this in a long stretch with no `update`."""
        if stopping.requested():
            raise KeyboardInterrupt

    def _check_is_open(self) -> None:
        if self._resources is None:
            raise OrderError("A run works only inside its block: write `with parlour_train.Run(...) as run:`.")

    def _evaluations_due(self, steps: int) -> int:
        return min(steps, self.total) * self.config.settings.evaluations // self.total

    def _evaluate(self) -> None:
        self._check_divergence()
        policy = self._frozen_policy()
        if self.config.track is not None:
            self.config.track.check_observation(policy.observation_options)
        with stopping.holding(False):
            results = self._evaluator.evaluate(policy)
        row = {"steps": self.steps, "seconds": self._seconds()}
        if self.config.track is not None:
            row |= {"steps": min(self.steps, self.total), "cpu_seconds": round(self._clock.seconds, 2)}
        with stopping.holding():
            self._rows.append(row | results)
            is_best = self._evaluator.score(results) >= max(map(self._evaluator.score, self._rows))
            if is_best:
                self._agents.keep_as_best(policy, self._training_record())
            self._save(with_agents=is_best)
            self.logs.show_evaluation(self._rows)  # The logs come last, so they show nothing that a kill could lose.
        if self._on_evaluation is not None:
            answer = self._on_evaluation(dict(self._rows[-1]))
            if answer is not None and not answer and self.steps < self.total:
                raise StoppedByHook

    def _check_divergence(self) -> None:
        is_broken = has_broken_weights([self._model, *self._state.holders.values()])
        if not is_broken and not overflows(self._model, self.game, self.config.observation_options):
            return
        kept = "Nothing was saved."
        if self.saved_steps is not None:
            kept = f"It was not saved, so {self._reported_folder} keeps its checkpoint from step {self.saved_steps:,}."
        raise Diverged(
            f"Training diverged by step {self.steps:,}: the network has weights or outputs that are not finite. "
            f"{kept} A lower learning rate or smaller rewards may help."
        )

    # Saving

    def _save(self, with_agents: bool = False) -> None:
        """Write the checkpoint, and the agents too if they are due or are asked for."""
        self._check_divergence()
        record = {
            "config": self.config.as_stored(),
            "steps": self.steps,
            "seconds": self._seconds(),
            "cpu_seconds": self._clock.seconds,
            "rows": self._rows,
            "resumed_at": self._resumed_at,
            "notes": self.notes,
            "greedy": self.greedy,
            "trained_on": self._agents.trained_on(),
        }
        # A script that is run again with its budget spent never calls `update`, and the run then relies on the saved
        # agent. So that agent is written before the checkpoint says that the budget is spent. At any other time the
        # checkpoint goes first, because it is quicker and matters more.
        is_spent = self.steps >= self.total
        # If a run on a track is resumed from here, its next update may be past the budget, and need the saved agent.
        with_agents |= self.config.track is not None and self.steps > _NEAR_THE_END * self.total
        with stopping.holding():
            if is_spent:
                self._save_agents()
            Checkpoint.of(record, self._state.holders, self._agents.best_state()).write(self.folder)
            self.saved_steps = self.steps
            if not is_spent and (with_agents or self._agents.is_latest_due(self._model)):
                self._save_agents()
            self._announce_save()
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    def _save_agents(self) -> None:
        self._agents.write_best()
        self._agents.write_latest(self._frozen_policy(), self._training_record())

    def _announce_save(self) -> None:
        if self._on_save is not None:
            self._on_save()

    def _frozen_policy(self) -> TrainedAgent:
        return self._freeze(self._model)

    def _freeze(self, model: Any) -> TrainedAgent:
        return freeze(model, self.game, self.greedy, self.config.observation_options)

    def _training_record(self) -> dict[str, Any]:
        """Return what agent.json holds under `training`."""
        training: dict[str, Any] = {"command": self._command} if self._command else {}
        training |= {"steps": self.steps, "seconds": self._seconds()}
        if self.config.track is not None:
            training |= {"agent_steps": self._within_budget.steps, "run_id": self.notes["run_id"]}
        if self.game not in OURS:
            training["rules"] = changed_games.rules_record(self.game, self.notes["fingerprints"])
        if self._resumed_at:
            training["resumed_at"] = self._resumed_at
        return training | {
            "config": self.config.as_json(),
            "versions": package_versions(),
            "progress": list(self._rows),
        }

    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    # Leaving the block

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        assert self._resources is not None
        try:
            with self._resources:
                if error_type is None:
                    self._finish()
                elif issubclass(error_type, KeyboardInterrupt):
                    self._stop()
                elif issubclass(error_type, ValueError) and error_type is not Diverged and self._model is not None:
                    self._check_divergence()  # Whatever first meets a broken network raises an error of its own.
        finally:
            self._resources = None
            if self.config.is_script and self.result is not None and not self._quiet:
                self._print_report(self.result)

    def _finish(self) -> None:
        model = self._saved_agent() if self._model is None else self._model
        try:
            with contextlib.suppress(StoppedByHook):
                self.update(model)
                if self.config.track is not None and self._rows[-1]["steps"] < min(self.steps, self.total):
                    with self._clock.paused():  # The script has stopped short, and its curve must reach its end.
                        self._evaluate()
            self._save_everything()
            self.logs.close()
            policy = self._frozen_policy()
            with stopping.holding(False):
                self.stop_if_asked()
                final = final_evaluation(self._evaluator, policy, self._rows[-1])
        except KeyboardInterrupt:
            self._stop()
            raise
        # A script decides for itself when it has finished. Our learners stop short only when the user's code says so.
        is_finished = self.config.is_script or self.steps >= self.total
        training = self._training_record()
        if is_finished:
            training["final"] = final.columns  # Other commands know a finished run by this key.
        agent = self._agents.exported(policy, training)
        agent.save(self.folder)
        self._announce_save()
        rivals = list(self._evaluator.rivals)
        stopped_at = None if is_finished else self.steps
        self.result = evaluated_result(self.config, self._reported_folder, agent, rivals, final, stopped_at)

    def _saved_agent(self) -> Any:
        """Return the policy of a run whose budget was spent before it was opened, so that its loop never ran."""
        is_unchanged = self.steps == self.saved_steps
        is_done = self.steps >= self.total or self.config.track is not None  # On a track, a script may stop short.
        if not (is_unchanged and is_done and (self.folder / AGENT_FILE).is_file()):
            raise InputError("The block ended before any call of run.update(model), so the run has no policy to save.")
        return load(self.folder, self.game)

    def _stop(self) -> None:
        if self._model is None:
            return
        self._stay_within_budget()
        self._save_everything()
        agent = self._agents.exported(self._frozen_policy(), self._training_record())
        self.result = stopped_result(self._reported_folder, agent, self.saved_steps)

    def _save_everything(self) -> None:
        self._save(with_agents=True)
        self.logs.write_table(self._rows)
        self.logs.draw_curve(self._rows)
        self._announce_save()

    @staticmethod
    def _print_report(result: Result) -> None:
        if result.interrupted:
            print(f"{result.report} Run the script again to carry on.", file=sys.stderr)
        else:
            print(result.report)
