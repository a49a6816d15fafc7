"""One game between agents, with a seat for a person or none."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import arena_options, generator
from parlour_envs import aec_env
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed
from parlour_envs.core.scene import Scene, player
from parlour_envs.envs.table_env import refusal
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import decide
from parlour_envs.utils.checks import as_seed

PERSON = "a person"
_SEED_LABEL = "sitting"  # A seed that a player has kept must give the same game, so this must never change.


class TableGame:
    """`agents` fill the other seats going left from `seat`: one for them all, or one for each."""

    def __init__(
        self, game: Game, options: Mapping[str, Any], agents: Sequence[Agent], seat: int | None, seed: int | None
    ) -> None:
        self.env = aec_env(game, **arena_options(game, options).as_json() | {"render_mode": None})
        players = self.env.options.num_players
        self.seat = Allowed("", int, 0, players - 1).check("seat", seat) if seat is not None else None
        others = list(range(players)) if seat is None else [(seat + places) % players for places in range(1, players)]
        if len(agents) not in (1, len(others)):
            raise InputError(
                f"Name one agent for the table, or one for each of {len(others)} seats, not {len(agents)}."
            )
        self.agents = dict(zip(others, list(agents) * len(others), strict=False))
        self.seed = as_seed(seed)
        self._rngs = {other: generator(_SEED_LABEL, self.seed, other) for other in others}
        self.env.reset(seed=self.seed)
        self.scene = self.env.scene(seat)

    @property
    def over(self) -> bool:
        return bool(self.scene.result)

    def moves(self) -> dict[int, tuple[str, ...]]:
        """The person's legal actions, each with what they click or type for it."""
        return {} if self.seat is None else self.env.gestures(self.seat)

    def awaits_person(self) -> bool:
        """In a simultaneous game, a move that is forced is made for them."""
        if self.over or self.seat is None:
            return False
        return len(self.moves()) > 1 if self.env.game.simultaneous else self.env.agent_selection == player(self.seat)

    def step(self, action: int | None = None) -> str | None:
        """Make one step of the game, with the person's action if it awaits them. An illegal one changes nothing.

        Returns what has happened in words, or None if their scene is as it was.
        """
        env, simultaneous = self.env, self.env.game.simultaneous
        if action is not None and action not in self.moves() and env.options.on_illegal == "raise":
            raise InputError(refusal(env.game, env._tables[0], self.seat or 0, action))
        movers = range(len(env.possible_agents)) if simultaneous else [env.possible_agents.index(env.agent_selection)]
        for choice in [self._choice(mover, action) for mover in movers]:
            env.step(choice)
        before, self.scene = self.scene, env.scene(self.seat)
        if self.scene == before:
            return None
        is_news = simultaneous or (self.scene.last, self.scene.mover) != (before.last, before.mover)
        return " ".join(filter(None, [self.scene.last * is_news, self.scene.result]))

    def _choice(self, mover: int, action: int | None) -> int:
        if mover == self.seat:
            return next(iter(self.moves())) if action is None else action
        return decide(self.agents[mover], self.env, mover, self._rngs[mover], self.env.options.on_illegal == "raise")

    def play(self, action: int | None = None) -> Iterator[tuple[Scene, str]]:
        """Make the person's move, if one is given, and play on until they must choose again. Yields each new scene."""
        while not self.over and (action is not None or not self.awaits_person()):
            words, action = self.step(action), None
            if words is not None:
                yield self.scene, words

    def replay(self) -> dict[str, Any]:
        """The env's own, and who sat where."""
        seats = range(self.env.options.num_players)
        return self.env.replay() | {"players": [self.agents[s].name if s in self.agents else PERSON for s in seats]}

    def hint(self, adviser: Agent) -> list[tuple[int, float]]:
        """What an agent would do in the person's place: actions and their chances, likeliest first."""
        assert self.seat is not None
        chances = adviser.chances(self.env, self.env.possible_agents[self.seat])
        return sorted(((action, float(chances[action])) for action in self.moves()), key=lambda pair: -pair[1])
