"""The `VecEnv` that every learner trains on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from parlour_agents.arena import generator
from parlour_agents.base import Agent
from parlour_agents.seating import LEARNER, Seating
from parlour_envs.base import observation_box
from parlour_envs.batches import Batch
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Flags, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.inputs import NotAnInteger, OrderError, as_seed

_MOST_REDEALS = 1000


class SeatVecEnv(VecEnv):
    """Each stream is one seat's real decisions, and the seat moves left with each new game.

    A reward is all that the seat was paid since its last decision. An episode ends with the game, or when the
    seat is eliminated. Items of `opponents` may be replaced at any time; `shares` says how often each is drawn.
    """

    render_mode = None

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: Sequence[Agent],
        num_envs: int,
        seed: int | None = None,
        reward_scale: float = 1.0,
    ) -> None:
        self.game, self.reward_scale, self.opponents = game, reward_scale, list(opponents)
        self.shares = np.full(len(opponents), 1 / len(opponents))
        self.games = Batch(game, mix, num_envs, autoreset=False, copy=False)
        self._next_seed: int | None = as_seed(seed)
        self._seating: Seating | None = None
        self._streams = np.arange(num_envs)
        super().__init__(num_envs, observation_box(game), spaces.Discrete(game.actions))

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Takes effect at the next `reset`."""
        self._next_seed = as_seed(seed)
        return [self._next_seed + stream for stream in range(self.num_envs)]

    def reset(self) -> Floats:
        step = self.games.reset(seed=self._next_seed)
        if self._next_seed is not None:
            self._rng, self._next_seed = generator("opponents", self._next_seed), None
        self._seating = Seating(self.games, step, self.opponents, [self._rng] * len(self.opponents))
        self._seating.agents = self.opponents
        self._players = self.games.tables["players"].copy()
        self.seats = self._rng.integers(self._players)
        self._owed, self._returns, self._lengths = np.zeros((3, self.num_envs))
        self._begin(np.ones(self.num_envs, bool), dealt=True)
        return self._mine(step.observation)

    def step_async(self, actions: Any) -> None:
        chosen = np.asarray(actions)
        if chosen.dtype.kind not in "iu" or chosen.size != self.num_envs:
            raise NotAnInteger(f"step needs {self.num_envs} integer actions, not {chosen.size} of {chosen.dtype}.")
        self._actions = chosen.reshape(-1).astype(np.int64)

    def step_wait(self) -> tuple[Floats, Floats, Flags, list[dict[str, Any]]]:
        seating = self._dealt()
        dones = self._play(np.ones(self.num_envs, bool), self._actions)
        rewards = (self._owed / self.reward_scale).astype(np.float32)
        self._owed[:] = 0
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            ended = np.flatnonzero(dones)
            finals = self.games.observe(self.seats[ended], games=ended)["observation"]
            facts = (ended, seating.step.truncated[ended], self._returns[ended], self._lengths[ended].astype(int))
            for final, stream, truncated, total, length in zip(finals, *(each.tolist() for each in facts), strict=True):
                episode = {"r": total, "l": length}
                infos[stream] = {"terminal_observation": final, "TimeLimit.truncated": truncated, "episode": episode}
            self._begin(dones)
        return self._mine(seating.step.observation), rewards, dones, infos

    def action_masks(self) -> Flags:
        return self._mine(self._dealt().step.action_mask).view(bool)

    def _dealt(self) -> Seating:
        if self._seating is None:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        return self._seating

    def _mine(self, by_mover: Any) -> Any:
        return by_mover[self._streams, self.seats if self.game.simultaneous else 0]

    def _play(self, running: Flags, actions: Ints | None = None) -> Flags:
        """Play until the learner must decide in each of these games. Returns the episodes that ended first."""
        seating, tables, playing = self._dealt(), self.games.tables, running.copy()
        out = np.zeros(self.num_envs, bool)
        while seating.move(running, actions):
            actions = None
            self._owed += seating.step.rewards[self._streams, self.seats]
            if self.game.simultaneous and (eliminated := running & (tables["eliminated"] >> self.seats & 1 == 1)).any():
                out |= eliminated
                running &= ~eliminated
        # The one winner of an elimination game is yet to be found, but the losers' share is known.
        self._owed -= (out & (tables["rewards_score"] == 0)) / (self._players - 1)
        return playing & (out | (tables["status"] != PLAYING))

    def _begin(self, fresh: Flags, dealt: bool = False) -> None:
        """Start new games, again and again where one ends before the learner has had a choice."""
        seating = self._dealt()
        for _ in range(_MOST_REDEALS):
            if not dealt:
                self.games.reset(where=fresh)
            streams = np.flatnonzero(fresh)
            self.seats[streams] = (self.seats[streams] + 1) % self._players[streams]
            seating.owners[streams] = self._rng.choice(len(self.shares), (len(streams), 1), p=self.shares)
            seating.owners[streams, self.seats[streams]] = LEARNER
            self._owed[streams] = self._returns[streams] = self._lengths[streams] = 0
            fresh, dealt = self._play(fresh.copy()), False
            if not fresh.any():
                return
        raise ValueError("With these options, games keep ending before the learner has had a choice.")

    def has_attr(self, attr_name: str) -> bool:
        return hasattr(self, attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(
                f"The streams of a Parlour VecEnv have only the method action_masks, not {method_name}."
            )
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._seating = None
