"""What `gymnasium.make` and `gymnasium.make_vec` build for an id such as `parlour/gofish-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from parlour_agents.evaluation.duplicate import labelled_rng
from parlour_agents.loading import load
from parlour_agents.single_seat_games import SingleSeatGames
from parlour_envs.core.game import Game
from parlour_envs.core.options import MOST_CYCLES, Allowed, brief, unknown
from parlour_envs.core.records import Doubles, Flags, Ints
from parlour_envs.envs.batches import Step
from parlour_envs.envs.factory import read_seat_keywords
from parlour_envs.envs.single_seat import SeatEnv, as_fixed_seat
from parlour_envs.errors import InputError
from parlour_envs.seating.seat_draws import CHOICE, SEAT, VectorSeatDraws
from parlour_envs.utils.checks import OrderError, as_integer, as_seed

Info = dict[str, Any]
_USE_SYNC = 'For a separate env in each place, pass vectorization_mode="sync" to make_vec.'


def seat_env(game: str | Game, opponents: Any = None, seat: int | str | None = None, **options: Any) -> SeatEnv:
    """Like `parlour_envs.single_agent`, except that opponents may be given by name."""
    found, rules, observation_options, mix = read_seat_keywords(game, opponents, options)
    return SeatEnv(found, rules, mix.loaded(lambda agent: load(agent, found)), seat, observation_options)


seat_env.metadata = SeatEnv.metadata  # type: ignore[attr-defined]  # `gymnasium.make` reads the render modes here


def _autoreset_mode(given: Any) -> AutoresetMode:
    modes = {mode.value.lower(): mode for mode in AutoresetMode}
    name = str(getattr(given, "value", given)).strip().lower().replace("_", "")
    if name not in modes:
        raise InputError(unknown("autoreset_mode", given, [mode.value for mode in AutoresetMode]))
    return modes[name]


class SeatVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any], SingleSeatGames):
    """One seat in each of many games, as a Gymnasium vector env. `gymnasium.make_vec("parlour/gofish-v0")` makes one.

    Forced moves are made for the learner, so every mask holds a real choice. From the same seed, each env gets the same
    deals, seats and opponents as an env from `gymnasium.make` does.

    Args:
        num_envs: The number of games.
        game: The game's name, or a `Game`.
        opponents: One agent for all the other seats, a `Lineup` with an agent for each other seat, or a dict of weights
            from which each game draws one agent or `Lineup`. An agent is anything that `load` takes. By default the
            opponents play at random. In a game with teams, the learner's partner is one of the other seats.
        seat: The learner's seat. By default each game draws one.
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, as in Gymnasium.
        max_episode_steps: Cuts an episode short after this many of the learner's steps.
        disable_env_checker: Accepted because `gymnasium.make` takes it. A vector env has no checker.
        **options: The game's options, and `events` and `memory`, as for `parlour_envs.make`.

    Raises:
        InputError: If an argument is not valid, or if `opponents` is a list.
    """

    # A single env keeps the seat when it deals again. But it also plays forced moves, so it never needs another seat.
    _deals_per_draw = 100

    def __init__(
        self,
        num_envs: int,
        game: str | Game,
        opponents: Any = None,
        seat: int | str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **options: Any,
    ) -> None:
        found, rules, observation_options, mix = read_seat_keywords(game, opponents, options)
        SingleSeatGames.__init__(self, found, [rules], mix, num_envs, observation_options)
        self._seat_draws = VectorSeatDraws(self.num_envs, rules.num_players, as_fixed_seat(seat, rules))
        self.render_mode = rules.render_mode
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = SeatEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = observation_options.space(found)
        self.single_action_space = gymnasium.spaces.Discrete(found.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        limit = Allowed("", int, 1, MOST_CYCLES, optional=True).check("max_episode_steps", max_episode_steps)
        self._longest = limit or MOST_CYCLES
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._over = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """Deal new games, and play up to the learner's first decision in each.

        Args:
            seed: A number or a list. Env `i` gets the seed `seed + i`, or `seed[i]`, which may be None.
            options: `{"reset_mask": flags}` resets only the flagged envs.

        Returns:
            The observations and the info.

        Raises:
            InputError: If a seed or an option is not valid.
            RuntimeError: If the first `reset` leaves some envs out.
        """
        options = options or {}
        for name in options:
            if name != "reset_mask":
                raise InputError(f"The only option of reset is reset_mask, not {brief(name)}. {_USE_SYNC}")
        where = self.games._flags(options.get("reset_mask"), "reset_mask")
        if self._runner is None and not where.all():
            raise OrderError("The first reset() must reset every env, so its reset_mask cannot leave any out.")
        seeds = {env: each for env, each in enumerate(self._env_seeds(seed)) if each is not None and where[env]}
        self._follow_opponents(self._runner)

        step = self._deal(seeds, where)
        for env, each in seeds.items():
            self._seat_draws.seed(env, each)
        rng = labelled_rng("opponents", *map(as_seed, seeds.values())) if seeds else None
        if where.all():
            self._start(step, rng)
        elif rng is not None:
            self._use_generator(rng)
        if 0 in seeds:
            super().reset(seed=seeds[0])
        self._begin(where, dealt=True)
        return self._view()

    def step(self, actions: Any) -> tuple[Any, Doubles, Flags, Flags, Info]:
        """Play one action in each env, and then the opponents' moves up to the learner's next decision.

        Returns:
            The observations, the rewards, which episodes ended, which were cut short, and the info.
        """
        chosen = self._as_actions(actions)
        to_reset = self._over.copy()
        if to_reset.any() and self.autoreset_mode == AutoresetMode.DISABLED:
            raise OrderError(f"Env {to_reset.argmax()} has finished. Call reset(options={{'reset_mask': flags}}).")
        rewards, ended = self._move(chosen, ~to_reset)
        self._lengths += 1
        terminated = ended & ~self._truncated()
        self._over = ended | (~to_reset & (self._lengths >= self._longest))
        truncated = self._over & ~terminated
        final_info = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._over.any():
            to_reset = self._over.copy()
            final_info = self._final_info(to_reset)
        self._begin(to_reset)
        observations, info = self._view()
        return observations, rewards, terminated, truncated, info | final_info

    def action_masks(self) -> Flags:
        """Return the legal actions. An env that has finished has none."""
        return super().action_masks() & ~self._over[:, None]

    def call(self, name: str) -> tuple[Any, ...]:
        """Return each env's `action_masks`, `render` or `seat`, as Gymnasium's own vector envs do."""
        if name not in ("action_masks", "render", "seat"):
            raise AttributeError(f"These envs have only action_masks, render and seat, not {name}. {_USE_SYNC}")
        return tuple(self.seats.tolist() if name == "seat" else getattr(self, name)())

    get_attr = call

    def render(self) -> tuple[Any, ...]:
        """Draw each table as the learner's seat sees it. A window shows only the first table."""
        shown = 1 if self.render_mode == "human" else self.num_envs
        return tuple(self._picture(env) for env in range(shown))

    def close_extras(self, **_: Any) -> None:
        SingleSeatGames.close(self)

    def _final_info(self, finished: Flags) -> Info:
        envs = np.flatnonzero(finished)
        observations = np.full(self.num_envs, None, object)
        for env, seen in zip(envs, self._final_observations(envs), strict=True):
            observations[env] = seen
        return _flagged({"final_obs": observations, "final_info": self._info(finished)}, finished)

    def _env_seeds(self, seed: Any) -> list[int | None]:
        """Check the argument `seed`, and return each env's own seed."""
        if seed is None:
            return []
        if not isinstance(seed, list | tuple):
            seed = [as_integer(seed, "The seed") + env for env in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise InputError(f"seed must be one number, or a list of {self.num_envs}, not of {len(seed)}.")
        for each in seed:
            as_seed(each)  # for its error, if the seed is not valid
        return [None if each is None else int(each) for each in seed]

    def _deal(self, seeds: dict[int, int], where: Flags) -> Step:
        """Deal in the flagged envs. Each that is not in `seeds` goes on from its last seed."""
        step = self.games.reset(where=where)
        if not seeds:
            return step
        deals = np.zeros(self.num_envs, np.int64)
        deals[list(seeds)] = [as_seed(each) for each in seeds.values()]
        return self.games.reset(deals, where=np.isin(self._streams, list(seeds)))

    def _draw_seats(self, streams: Ints) -> tuple[Ints, Ints]:
        rows = self._seat_draws.draw(streams, self._opponent_mix)
        return rows[:, SEAT], rows[:, CHOICE]

    def _begin(self, where: Flags, dealt: bool = False) -> None:
        if where.any():
            self._new_games(where, dealt)
            self._over[where] = False
            self._lengths[where] = 0

    def _info(self, where: Flags) -> Info:
        illegal = (self.games.tables["offenders"] >> self.seats) & 1 == 1
        return _flagged({"action_mask": self.action_masks().view(np.int8), "illegal": illegal}, where)

    def _view(self) -> tuple[Any, Info]:
        observations = self._observations(np.flatnonzero(self._over))
        if self.render_mode == "human":
            self.render()
        return observations, self._info(np.ones(self.num_envs, bool))


def _flagged(info: Info, where: Flags) -> Info:
    """Gymnasium marks under `_key` the envs that have `key`."""
    return info | {f"_{key}": where.copy() for key in info}
