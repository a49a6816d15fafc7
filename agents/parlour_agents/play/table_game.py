"""One game at a table of agents, as a person plays it or watches it. The terminal and the browser both use this."""

from collections.abc import Iterator, Mapping
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import labelled_rng, match_options
from parlour_envs import aec_env
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed
from parlour_envs.core.scene import Scene, partners_of
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup, agents_by_seat, with_num_players
from parlour_envs.seating.table_runner import TableRunner
from parlour_envs.utils.checks import as_seed

PERSON = "a person"
_SEED_LABEL = "sitting"  # A seed that a player has kept must give the same game, so this must never change.


class TableGame(TableRunner):
    """A `TableRunner` that also keeps the person's view of the table, and says in words what each step did.

    Args:
        game: The game to play.
        options: The game's options.
        opponents: One agent for all the other seats, or a `Lineup` going left from the person.
        seat: The person's seat. With `None` the agents play alone, and a `Lineup` starts at seat 0.
        seed: Fixes the deal and the agents' choices. With `None` a seed is drawn.
        partner: The agent for the other seats of the person's team. By default, `opponents` fills those seats too.

    Attributes:
        partners: The other seats of the person's team.
    """

    def __init__(
        self,
        game: Game,
        options: Mapping[str, Any],
        opponents: Agent | Lineup,
        seat: int | None,
        seed: int | None,
        partner: Agent | None = None,
    ) -> None:
        if isinstance(opponents, Lineup):
            if partner is not None:
                raise InputError("A lineup already says who your partner is. Give a lineup or a partner, but not both.")
            options = with_num_players(options, len(opponents) if seat is None else len(opponents) + 1)
        rules = match_options(game, options)
        env = aec_env(game, **rules.as_json() | {"render_mode": None})
        self.seat: int | None = None if seat is None else Allowed("", int, 0, rules.num_players - 1).check("seat", seat)
        self.seed = as_seed(seed)
        agents = agents_by_seat(opponents, rules.num_players, self.seat)
        self.partners = [] if self.seat is None else partners_of(self.seat, game.teams_for(rules))
        if partner is not None:
            if not self.partners:
                raise InputError(f"You cannot choose a partner, because seat {seat} plays alone in {game.title}.")
            agents |= dict.fromkeys(self.partners, partner)
        rngs = {other: labelled_rng(_SEED_LABEL, self.seed, other) for other in agents}
        super().__init__(env, agents, rngs, strict=rules.on_illegal == "raise")
        env.reset(seed=self.seed)
        self.scene = env.scene(self.seat)

    def moves(self) -> dict[int, tuple[str, ...]]:
        """The person's legal actions, each with what they click or type for it."""
        return {} if self.seat is None else self.env.gestures(self.seat)

    def awaits_person(self) -> bool:
        """Whether the person must choose now. In a simultaneous game, a forced move is made for them."""
        if self.seat is None or not self.is_to_move(self.seat):
            return False
        return not self.env.game.simultaneous or len(self.moves()) > 1

    def move(self, action: int | None = None) -> None:
        """Make one step of the game. With no action, a move that is forced on the person is made for them."""
        if action is None and self.seat is not None and self.is_to_move(self.seat):
            (action,) = self.moves()
        super().move(action)

    def step(self, action: int | None = None) -> str | None:
        """Make one step of the game, with the person's action if it awaits them. An illegal action changes nothing.

        Returns what has happened in words, or None if the person's view is as it was.
        """
        self.move(action)
        before = self.scene
        self.scene = self.env.scene(self.seat)
        if self.scene == before:
            return None
        is_news = self.env.game.simultaneous or (self.scene.last, self.scene.mover) != (before.last, before.mover)
        sentences = [self.scene.last if is_news else "", self.scene.result]
        return " ".join(filter(None, sentences))

    def play(self, action: int | None = None) -> Iterator[tuple[Scene, str]]:
        """Make the person's move, if one is given, and play on until they must choose again. Yield each new scene."""
        while not self.over and (action is not None or not self.awaits_person()):
            words = self.step(action)
            action = None
            if words is not None:
                yield self.scene, words

    def replay(self) -> dict[str, Any]:
        """The env's replay, with the name of the player in each seat."""
        seats = range(self.env.options.num_players)
        players = [self.agents[seat].name if seat in self.agents else PERSON for seat in seats]
        return self.env.replay() | {"players": players}

    def hint(self, adviser: Agent) -> list[tuple[int, float]]:
        """What an agent would do in the person's place: actions and their probabilities, with the likeliest first."""
        assert self.seat is not None
        chances = adviser.chances(self.env, self.env.possible_agents[self.seat])
        advice = [(action, float(chances[action])) for action in self.moves()]
        return sorted(advice, key=lambda pair: -pair[1])
