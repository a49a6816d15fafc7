"""Self-play for any learner: each seat's decisions, with that seat's rewards. It needs no torch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import generator
from parlour_agents.loading import load
from parlour_agents.policies.compiled_network import CompiledNetwork
from parlour_agents.single_seat_games import MOST_REDEALS, NO_CHOICE, eliminated_payoffs
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints
from parlour_envs.core.table import ENDED, TRUNCATED
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.seating.actors import Actor, ask, memory_key_of
from parlour_envs.seating.batch_runner import LEARNER, BatchRunner
from parlour_envs.utils.checks import as_flags, as_seed
from parlour_train.rollouts.trajectory_buffer import TrajectoryBuffer, kernels
from parlour_train.runs.settings import MOST_KEPT

_LEAST_SHARE = 60  # decisions that repay waking a thread
_KEPT_AS_MADE = ("action", "log_prob", "value", "reward", "next_value", "advantage", "episode", "seat")
_SHARE = Allowed("", float, 0, 1)


class Rollout(NamedTuple):
    """A row for each decision. Those of one seat in one episode are in order, but may run on into the next rollout."""

    observations: Floats
    masks: Flags
    actions: Ints
    log_probs: Floats  # of the action, when it was chosen. NaN for an agent with only `act`.
    values: Floats
    rewards: Floats  # all that the seat was paid from this decision up to its next
    next_values: Floats  # of the seat's next decision, of its last view of a truncated game, or else 0
    terminated: Flags  # the seat's last decision in a game that ended, or from which it was eliminated
    truncated: Flags  # its last in a game that was cut short
    advantages: Floats
    returns: Floats
    episodes: Ints  # the game's number
    seats: Ints
    events: Shorts  # [rows, events, columns]
    views: Floats | None  # [rows, seats, size]: what the critic was shown, if there is one


def _as_numbers(given: Any, shape: tuple[int, ...], what: str) -> Floats:
    numbers = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if numbers.dtype.kind not in "fiu" or numbers.shape not in (shape, (*shape, 1)):
        raise InputError(f"{what} must be numbers of shape {shape}, not {numbers.dtype} of shape {numbers.shape}.")
    return np.array(numbers, np.float32, order="C").reshape(shape)


class Collector:
    """Games that go on from one `collect` to the next. Make one with `parlour_train.collector`.

    Each game draws one of `opponents`. For None, the policy takes every seat. Otherwise it takes one, at random.
    `shares` are of the seats that the policy takes. If they were of games, self-play would drown out the rest.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: Sequence[Agent | None],
        shares: Doubles,
        num_envs: int,
        seed: int | None = None,
        threads: int = 1,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        seed, self.game, self.observation_options, self._shares = as_seed(seed), game, observation_options, shares
        self.games = Batch(game, mix, num_envs, seed, autoreset=False, threads=threads, copy=False, skip_forced=True)
        if observation_options.events or any(each and each.remembers for each in opponents):
            self.games.listen()
        self._rng, self._luck = generator("opponents", seed), generator("choices", seed)
        self._runner = BatchRunner(self.games, self.games.reset(), [], [])
        self._owners = np.array([LEARNER if each is None else index for index, each in enumerate(opponents)])
        self.seat(opponents)
        self._players, self._leaving = self.games.tables["players"].copy(), eliminated_payoffs(self.games)
        self._episodes, self._dealt, self._dealt_at_last_choice = np.zeros(self.games.num_envs, np.int64), 0, 0
        self._draw_tables(np.arange(self.games.num_envs))
        self.trajectories = TrajectoryBuffer(self.games, False, observation_options)
        self._with_critic: bool | None = None

    def seat(self, opponents: Sequence[Any]) -> None:
        """Put other agents in the places of those first given, as when a past self is replaced by a newer."""
        if [each is None for each in opponents] != (self._owners == LEARNER).tolist():
            raise InputError("seat needs one agent for each of the opponents, and None in the place of `self`.")
        agents: list[Any] = [each and load(each, self.game) for each in opponents]
        self._runner.seat(agents, [self._rng] * len(agents))

    def collect(
        self,
        policy: Any,
        decisions: int,
        gamma: float = 1.0,
        gae_lambda: float = 0.7,
        critic: Callable[[Floats], Any] | None = None,
    ) -> Rollout:
        """Play until this many decisions have had their rewards. A forced move is no decision.

        `policy(observations, masks)` gives logits, or logits and values. With `events=`, those are its third argument.
        Actions are drawn from the legal ones. The policy may also be an agent with `act`. `critic(views)` gives the
        values instead, from every seat's observation: [rows, seats, size], starting with the seat that decides and
        going left.
        """
        count = Allowed("", int, 1, MOST_KEPT).check("decisions", decisions)
        rates = _SHARE.check("gamma", gamma), _SHARE.check("gae_lambda", gae_lambda)
        if not (callable(policy) or isinstance(policy, Actor)) or not (critic is None or callable(critic)):
            raise InputError(f"The policy must be a function or an agent, and the critic a function: {brief(policy)}.")
        if self._with_critic not in (None, critic is not None):
            raise InputError("Give a collector a critic every time or never, since decisions carry over.")
        if self._with_critic is None:
            self.trajectories, self._with_critic = (
                TrajectoryBuffer(self.games, critic is not None, self.observation_options),
                critic is not None,
            )
        if getattr(policy, "remembers", False):
            self.games.listen()
        trajectories = self.trajectories
        trajectories.make_room(count)
        self.play_until(count, policy, critic)
        made = trajectories.decisions[slots := trajectories.take(count, *rates, 1.0)]
        return Rollout(
            observations=trajectories.observations[slots],
            masks=trajectories.masks[slots].view(bool),
            **{f"{name}s": made[name].copy() for name in _KEPT_AS_MADE},
            terminated=made["ending"] == ENDED,
            truncated=made["ending"] == TRUNCATED,
            returns=made["advantage"] + made["value"],
            views=None if critic is None else trajectories.views[slots],
            events=trajectories.events[slots],
        )

    def play_until(self, finished: int, policy: Any, critic: Any = None) -> None:
        """The ledger must have room."""
        decide, step = functools.partial(self._decide, policy, critic), self._runner.step
        while self.trajectories.queued < finished:
            self._runner.move(np.ones(self.games.num_envs, bool), decide)
            closed = self.trajectories.credit(step.rewards, self.games.tables, self._leaving)
            cut = (
                closed[self.trajectories.decisions["ending"][closed] == TRUNCATED]
                if step.truncated.any()
                else closed[:0]
            )
            try:
                self._bootstrap(cut, policy, critic)
            finally:
                self._deal_again(step.terminated | step.truncated)

    def _draw_tables(self, games: Ints) -> None:
        self._episodes[games] = self._dealt + np.arange(len(games))
        self._dealt += len(games)
        bounds = (self._shares / np.where(self._owners == LEARNER, self._players[games, None], 1)).cumsum(axis=1)
        drawn = (bounds[:, :-1] <= self._rng.random((len(games), 1)) * bounds[:, -1:]).sum(axis=1)
        self._runner.owners[games] = self._owners[drawn, None]
        self._runner.owners[games, (self._rng.random(len(games)) * self._players[games]).astype(int)] = LEARNER

    def _deal_again(self, over: Flags) -> None:
        if over.any():
            self.games.reset(where=over)
            self._draw_tables(np.flatnonzero(over))
        if self._dealt - self._dealt_at_last_choice > MOST_REDEALS + 2 * self.games.num_envs:
            raise InputError(NO_CHOICE)

    def _views(self, games: Ints, seats: Ints) -> Floats:
        places, players = np.arange(self.games.num_players), self._players[games, None]
        return self.games.observe(np.where(places < players, (seats[:, None] + places) % players, places), games)[
            "observation"
        ]

    def _events(self, games: Ints, seats: Ints) -> list[Shorts]:
        """As further arguments for the policy."""
        return (
            [self.games.handles(games, seats).events(self.observation_options.events)]
            if self.observation_options.events
            else []
        )

    def _evaluate(
        self, policy: Any, critic: Any, seen: Floats, masks: Bytes, views: Any, *events: Shorts
    ) -> tuple[Any, Floats]:
        """Logits, unless the policy is an agent, and values."""
        logits, values = None, np.zeros(len(seen), np.float32)
        if isinstance(policy, CompiledNetwork):
            logits, values = policy(seen, np.arange(len(seen)))
        elif callable(policy):
            given = policy(seen, masks.view(bool), *events)
            logits, values = given if isinstance(given, tuple) and len(given) == 2 else (given, values)
            logits = _as_numbers(logits, masks.shape, "The policy's logits")
        return logits, _as_numbers(values if critic is None else critic(views), (len(seen),), "The values")

    def _decide(self, policy: Any, critic: Any, games: Ints, movers: Ints) -> Ints:
        if not len(games):
            return games
        step, trajectories, games = self._runner.step, self.trajectories, np.ascontiguousarray(games)
        observations, masks = (each.reshape(-1, each.shape[2]) for each in step[:2])
        picks, seats = games * self.games.movers + movers, step.seat[games, movers]
        slots, luck = trajectories.spare_slots(len(games)), self._luck.random(len(games))
        if events := self._events(games, seats):
            trajectories.events[slots] = events[0]
        if not self.observation_options.memory:  # the opponents have had their look
            trajectories.unforgotten[slots] = observations[picks]
            self.game.layout.forget(step.observation)

        def choose(first: int, stop: int) -> bool:
            some, own, views = picks[first:stop], slots[first:stop], None
            kernels().keep(observations, masks, some, own, trajectories.observations, trajectories.masks)
            if critic is not None:
                trajectories.views[own] = views = self._views(games, seats)
            if is_compiled:
                logits, values = policy(observations, some)
            else:
                logits, values = self._evaluate(policy, critic, observations[some], masks[some], views, *events)
            if logits is not None:
                room = np.empty(self.game.actions + 1, np.int64)
                return kernels().sample(
                    trajectories.decisions, own, trajectories.masks, logits, values, luck[first:stop], room
                )
            worlds, seeds = functools.partial(self.games.worlds, games, seats), lambda: self.games.tables["seed"][games]
            handles = functools.partial(self.games.handles, games, seats, memory_key_of(policy))
            seen = trajectories.whole_observations(own)
            trajectories.decisions["action"][own] = ask(
                policy, seen, masks[some], self._rng, worlds, True, seeds, handles
            )
            trajectories.decisions["value"][own], trajectories.decisions["log_prob"][own] = values, np.nan
            return bool(np.isfinite(values).all())

        is_compiled = isinstance(policy, CompiledNetwork) and critic is None
        if not all(self.games.thread_pool.share(choose, len(games), least=_LEAST_SHARE if is_compiled else len(games))):
            raise InputError("The policy gave a logit or a value that is not finite. Is its learning rate too high?")
        trajectories.open(slots, games, seats, self._episodes)
        self._dealt_at_last_choice = self._dealt
        return trajectories.decisions["action"][slots]

    def _bootstrap(self, slots: Ints, policy: Any, critic: Any) -> None:
        """A game that was cut short would have gone on, so each seat is credited with the value of its last view."""
        if len(slots):
            made, order = self.trajectories.decisions[slots], np.argsort(self._episodes)
            games = order[np.searchsorted(self._episodes, made["episode"], sorter=order)]
            last, views = self.games.observe(made["seat"], games), critic and self._views(games, made["seat"])
            if not self.observation_options.memory:
                self.game.layout.forget(last["observation"])
            masks, events = as_flags(last["action_mask"]), self._events(games, made["seat"])
            values = self._evaluate(policy, critic, last["observation"], masks, views, *events)[1]
            self.trajectories.decisions["next_value"][slots] = values
