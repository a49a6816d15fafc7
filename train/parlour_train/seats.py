"""The `VecEnv` that every learner trains on."""

import operator
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from parlour_agents import load
from parlour_agents.arena.duplicate import generator
from parlour_agents.arena.seating import LEARNER, Seating
from parlour_agents.base import Agent
from parlour_envs.base import observation_box
from parlour_envs.batches import Batch
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Flags, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.inputs import NotAnInteger, OrderError, as_list, as_seed

_MOST_REDEALS = 1000


class SeatVecEnv(VecEnv):
    """Each stream is one seat's real decisions, and the seat moves left with each new game.

    A reward is all that the seat was paid since its last decision. An episode ends with the game, or when the
    seat is eliminated and its payoff is known. `opponents` may be changed at any time, and each new game draws one of
    them: equally often, or as often as `shares` says.
    """

    render_mode: str | None = None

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
        self._shares: Doubles | None = None
        self._actions: Ints | None = None
        self.render_mode, self._began = mix[0].render_mode, time.monotonic()
        self.games = Batch(game, mix, num_envs, autoreset=False, copy=False)
        self._next_seed: int | None = as_seed(seed)
        self._seating: Seating | None = None
        self._streams = np.arange(num_envs)
        # NaN where it is not known, and the seat must wait for the end of the game.
        self._eliminated_payoffs = np.resize(np.array([each.eliminated_payoff() for each in mix], float), num_envs)
        self._may_leave = ~np.isnan(self._eliminated_payoffs)
        super().__init__(num_envs, observation_box(game), spaces.Discrete(game.actions))

    @property
    def shares(self) -> Doubles:
        """How often each of `opponents` is drawn."""
        return np.full(len(self.opponents), 1 / len(self.opponents)) if self._shares is None else self._shares

    @shares.setter
    def shares(self, shares: Any) -> None:
        given = np.array(shares, float)
        if given.ndim != 1 or not ((given >= 0).all() and 0 < given.sum() < np.inf):
            raise ValueError("shares must be a list of numbers of 0 or more, one for each opponent.")
        self._shares = given if np.isclose(given.sum(), 1, 0, 1e-9) else given / given.sum()

    def _seat_opponents(self, seating: Seating) -> None:
        """Take up any change to `opponents`. A game whose own has left the list draws another."""
        listed = as_list(self.opponents)
        if not listed:
            raise ValueError("opponents must hold at least one agent.")
        if self._shares is not None and len(self._shares) != len(listed):
            raise ValueError(f"There are {len(listed)} opponents, but {len(self._shares)} shares. Set both.")
        if len(listed) == len(seating.agents) and all(map(operator.is_, listed, seating.agents)):
            return
        agents = [load(each, self.game) for each in listed]
        self.opponents = self.opponents if isinstance(self.opponents, list) else []
        self.opponents[:] = agents
        seating.seat(agents, [self._rng] * len(agents))
        if len(orphans := np.flatnonzero(seating.owners.max(axis=1) >= len(agents))):
            self._draw_opponents(orphans)

    def _draw_opponents(self, streams: Ints) -> None:
        owners = self._dealt().owners
        owners[streams] = self._rng.choice(len(self.shares), (len(streams), 1), p=self.shares)
        owners[streams, self.seats[streams]] = LEARNER

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Takes effect at the next `reset`."""
        self._next_seed = as_seed(seed)
        return [self._next_seed + stream for stream in range(self.num_envs)]

    def reset(self) -> Floats:
        step = self.games.reset(seed=self._next_seed)
        if self._next_seed is not None:
            self._rng, self._next_seed = generator("opponents", self._next_seed), None
        self._seating = Seating(self.games, step, [], [])
        self._seat_opponents(self._seating)
        self._players = self.games.tables["players"].copy()
        self.seats = self._rng.integers(self._players)
        self._owed, self._returns, self._lengths = np.zeros((3, self.num_envs))
        self._begin(np.ones(self.num_envs, bool), dealt=True)
        return self._shown(step.observation)

    def step_async(self, actions: Any) -> None:
        chosen = np.asarray(actions)
        if chosen.dtype.kind not in "iu" or chosen.size != self.num_envs:
            raise NotAnInteger(f"step needs {self.num_envs} integer actions, not {chosen.size} of {chosen.dtype}.")
        self._actions = chosen.reshape(-1).astype(np.int64)

    def step_wait(self) -> tuple[Floats, Floats, Flags, list[dict[str, Any]]]:
        seating = self._dealt()
        if self._actions is None:
            raise OrderError("Call step_async(actions) first.")
        self._seat_opponents(seating)
        dones = self._play(np.ones(self.num_envs, bool), self._actions)
        rewards = (self._owed / self.reward_scale).astype(np.float32)
        self._owed[:] = 0
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            ended, seconds = np.flatnonzero(dones), round(time.monotonic() - self._began, 6)
            finals = self.games.observe(self.seats[ended], games=ended)["observation"]
            facts = (ended, seating.step.truncated[ended], self._returns[ended], self._lengths[ended].astype(int))
            for final, stream, truncated, total, length in zip(finals, *(each.tolist() for each in facts), strict=True):
                episode = {"r": total, "l": length, "t": seconds}
                infos[stream] = {"terminal_observation": final, "TimeLimit.truncated": truncated, "episode": episode}
            self._begin(dones)
        return self._shown(seating.step.observation), rewards, dones, infos

    def action_masks(self) -> Flags:
        return self._mine(self._dealt().step.action_mask).view(bool)

    def _dealt(self) -> Seating:
        if self._seating is None:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        return self._seating

    def _shown(self, observations: Floats) -> Floats:
        if self.render_mode == "human":
            self.render()
        return self._mine(observations)

    def render(self, mode: str | None = None) -> Any:
        """The first stream's table, from the learner's seat. `get_images` gives every stream's."""
        self._dealt()
        if mode not in (None, self.render_mode):
            raise ValueError(f"This env was made with render_mode={self.render_mode!r}, so it cannot give {mode!r}.")
        return self.games.render(0, self.seats[0])

    def get_images(self) -> list[Any]:
        self._dealt()
        if self.render_mode != "rgb_array":
            raise ValueError("get_images needs the env to be made with render_mode='rgb_array'.")
        return [self.games.render(stream, seat) for stream, seat in enumerate(self.seats)]

    def _mine(self, by_mover: Any) -> Any:
        return by_mover[self._streams, self.seats if self.game.simultaneous else 0]

    def _play(self, running: Flags, actions: Ints | None = None) -> Flags:
        """Play until the learner must decide in each of these games. Returns the episodes that ended first."""
        seating, tables, playing = self._dealt(), self.games.tables, running.copy()
        out, any_may_leave = np.zeros(self.num_envs, bool), self._may_leave.any()
        while seating.move(running, actions):
            actions = None
            self._owed += seating.step.rewards[self._streams, self.seats]
            if any_may_leave:
                eliminated = running & self._may_leave & (tables["eliminated"] >> self.seats & 1 == 1)
                out |= eliminated
                running &= ~eliminated
        self._owed += np.where(out & (tables["rewards_score"] == 0), self._eliminated_payoffs, 0)
        return playing & (out | (tables["status"] != PLAYING))

    def _begin(self, fresh: Flags, dealt: bool = False) -> None:
        """Start new games, again and again where one ends before the learner has had a choice."""
        for _ in range(_MOST_REDEALS):
            if not dealt:
                self.games.reset(where=fresh)
            streams = np.flatnonzero(fresh)
            self.seats[streams] = (self.seats[streams] + 1) % self._players[streams]
            self._draw_opponents(streams)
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
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"The streams of a Parlour VecEnv share {attr_name}, so it must be set for all of them.")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(
                f"The streams of a Parlour VecEnv have only the method action_masks, not {method_name}."
            )
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Like a `Monitor`, it reports each episode's true return in `info["episode"]`."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._seating = None
        self.games.close()
