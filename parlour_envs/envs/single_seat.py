"""One seat of a game as a Gymnasium env. The other seats are played by agents."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.options import RENDER_MODES, Allowed, BaseOptions, brief
from parlour_envs.core.records import Flags
from parlour_envs.core.table import DERIVED
from parlour_envs.envs.aec import TickEnv, TurnEnv
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.seating.actors import Actor, RandomActor, announce_rules, check_agent, decide, weighted
from parlour_envs.utils.checks import OrderError

_MOST_REDEALS = 1000


def going_left(opponents: Any, options: BaseOptions) -> list[Any]:
    others = options.num_players - 1
    given = list(opponents) if isinstance(opponents, list | tuple) else [opponents] * others
    if len(given) != others:
        raise InputError(
            f"opponents must be one agent, a dict of weights, or a list of {others} going left, not {len(given)}."
        )
    return given


def as_fixed_seat(seat: int | str | None, options: BaseOptions) -> int | None:
    numbers: dict[Any, int] = {f"player_{number}": number for number in range(options.num_players)}
    number = numbers.get(seat, seat) if isinstance(seat, str) else seat
    return Allowed("", int, 0, options.num_players - 1, optional=True).check("seat", number)


class SeatEnv(gymnasium.Env[Any, Any]):
    """Make one with `parlour_envs.single_agent`. `seat` is the learner's, and `table` the whole game.

    With `events=`, an observation is a dict of `observation` and `events`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        game: Game,
        options: BaseOptions,
        opponents: Any,
        seat: int | str | None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        self.table = (TickEnv if game.simultaneous else TurnEnv)(game, options, observation_options)
        self.table._shows_moves = False  # it would show every hand
        self._shares: Any
        given, self._shares = (
            weighted(opponents) if isinstance(opponents, Mapping) else (going_left(opponents, options), None)
        )
        self._opponents: Sequence[Actor] = [
            RandomActor() if each is None or (isinstance(each, str) and each == "random") else each for each in given
        ]
        for opponent in self._opponents:
            if not isinstance(opponent, Actor):
                example = f'parlour_agents.load("heuristic", game="{game.short_id}")'
                raise InputError(f"An opponent must be an object with `act`, such as {example}, not {brief(opponent)}.")
            check_agent(opponent, game)
            announce_rules([opponent], [options])
        self._fixed_seat = as_fixed_seat(seat, options)
        self.seat: int = self._fixed_seat or 0
        self.render_mode, self.observation_options = options.render_mode, observation_options
        self.observation_space, self.action_space = (
            observation_options.space(game),
            gymnasium.spaces.Discrete(game.actions),
        )
        self._over, self._generator_was_set = True, False
        self._paid_early = 0.0  # before the learner's first move, so it comes with the first step

    @property
    def np_random(self) -> np.random.Generator:
        """Setting it fixes the games to come, as a seed does."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        gymnasium.Env.np_random.fset(self, generator)  # type: ignore[attr-defined]
        self._generator_was_set = True

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Deal, and play up to the learner's first move. A game that ends before it is dealt again."""
        drawn = seed is None and self._generator_was_set
        self.table.reset(seed=int(self.np_random.integers(DERIVED)) | DERIVED if drawn else seed, options=options)
        self._generator_was_set = False
        super().reset(seed=None if seed is None else int(seed))
        # Opponents get a generator of their own: `np_random` would tell them the seed, and so the deal.
        self._opponents_rng = np.random.default_rng(self.np_random.integers(1 << 62))
        players = len(self.table.possible_agents)
        self.seat = int(self.np_random.integers(players)) if self._fixed_seat is None else self._fixed_seat
        self._seated = self._opponents
        if self._shares is not None:
            self._seated = [self._opponents[self.np_random.choice(len(self._shares), p=self._shares)]] * (players - 1)
        for _ in range(_MOST_REDEALS):
            self._play_others()
            if not self._over:
                self._paid_early = self.table._cumulative_rewards[self.table.possible_agents[self.seat]]
                return self._view()
            self.table.reset(options=options)
        raise InputError(f"With these options, the game keeps ending before seat {self.seat} has moved.")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise OrderError("No game is in progress. Call reset().")
        self.table.step(action)
        self._play_others()
        me, (observation, info) = self.table.possible_agents[self.seat], self._view()
        reward, self._paid_early = self.table._cumulative_rewards[me] + self._paid_early, 0.0
        return observation, reward, self.table.terminations[me], self.table.truncations[me], info

    def action_masks(self) -> Flags:
        """The legal actions, under the name that sb3-contrib looks for."""
        return self.table.observe(self.table.possible_agents[self.seat], observation_options=DEFAULT_OBSERVATION)[
            "action_mask"
        ].astype(bool)  # type: ignore[no-any-return]

    def history(self) -> list[dict[str, Any]]:
        """All that the learner's seat has witnessed in this game."""
        return self.table.history(self.seat)

    def information_state(self) -> str:
        """Of the learner's seat."""
        return self.table.information_state(self.seat)

    def prompt(self) -> str:
        """For a language model in the learner's seat."""
        return self.table.prompt(self.seat)

    def parse(self, reply: str) -> list[int]:
        """The actions of the last move in square brackets."""
        return self.table.parse(self.seat, reply)

    def render(self) -> Any:
        return self.table.render(self.seat)

    def close(self) -> None:
        self.table.close()

    def _view(self) -> tuple[Any, dict[str, Any]]:
        me = self.table.possible_agents[self.seat]
        seen = self.table.observe(me)
        info = {"action_mask": seen.pop("action_mask"), **self.table.infos[me]}
        return seen if "events" in seen else seen["observation"], info

    def _play_others(self) -> None:
        table, seats = self.table, self.table.possible_agents
        self._over = True  # if an opponent fails, the learner must not be left to move in its seat
        while True:
            agent = table.agent_selection
            over = table.terminations[agent] or table.truncations[agent]
            places = (seats.index(agent) - self.seat) % len(seats)
            if self.render_mode == "human" and (over or places == 0 or not table.game.simultaneous):
                self.render()
            if over or places == 0:
                self._over = over
                return
            table.step(decide(self._seated[places - 1], table, agent, self._opponents_rng))
