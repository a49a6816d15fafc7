"""An agent that draws one of its members for each seat of each game, and then plays as that member does.

A mixture has no `probabilities`, on purpose. The mean of its members' probabilities is another policy: that of an agent
which draws again before every move. `solving/policy_tables.py` finds the true policy, which depends on the history.
"""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from parlour_agents.base import Agent, ExternalAgent
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandles
from parlour_envs.seating.actors import announce_rules, ask, deals_of, is_ours, select_seats
from parlour_envs.seating.opponent_mix import as_shares

# The keys of a seat's memory. The member has a memory of its own inside it, so it cannot undo the draw.
_MEMBER = "member"
_MEMBERS_MEMORY = "memory"
_LONGEST_NAME = 60


class Mixture(Agent):
    """The agent that `parlour_agents.mixture` makes.

    Attributes:
        members: The agents that can be drawn. An agent whose weight was 0 is left out.
        weights: The probability of each member.
    """

    remembers = True  # The draw is kept in the seat's memory, which no other seat sees, and which ends with the game.

    def __init__(self, members: Sequence[Agent], weights: Sequence[Any], seed: int | None = None) -> None:
        super().__init__(members[0].game, seed)
        for member in members:
            if isinstance(member, LanguageAgent):
                raise InputError(f"{member.name} cannot be in a mixture, where its requests would not be budgeted.")
        shares = as_shares(weights, [member.name for member in members], "member")
        self.members = tuple(member for member, share in zip(members, shares, strict=True) if share > 0)
        self.weights = tuple(shares[shares > 0].tolist())
        self.searches = any(member.searches for member in self.members)
        self.wraps_external_agent = not all(map(is_ours, self.members))
        self.memory_key = uuid.uuid4().hex  # Made now, so that a copy in another process finds the same draws.
        self.name = self._describe()
        self.version = self._version()

    @property
    def is_slow(self) -> bool:
        return any(member.is_slow for member in self.members)

    def _describe(self) -> str:
        """A best response is named after its target, so in a league the full names would double in every round."""
        pairs = zip(self.members, self.weights, strict=True)
        name = f"mixture({', '.join(f'{weight:.3g} {member.name}' for member, weight in pairs)})"
        return name if len(name) <= _LONGEST_NAME else f"mixture of {len(self.members)}"

    def _version(self) -> str | None:
        """A user's own agent may be edited while its version stays the same, so its mixtures have no version."""
        if any(member.version is None or isinstance(member, ExternalAgent) for member in self.members):
            return None
        # Users' stored results are keyed on this text, so it must never change.
        pairs = zip(self.members, self.weights, strict=True)
        return f"mixture-v0({', '.join(f'{weight:.12g} {member.version}' for member, weight in pairs)})"

    def _note_rules(self, mix: Sequence[BaseOptions]) -> None:
        announce_rules(self.members, mix)

    def as_one_policy(self) -> Agent:
        """Return an agent with `probabilities` that plays exactly as the mixture does, in a small game."""
        from parlour_agents.solving.solvers import ExactPolicy  # That module imports this one.

        return ExactPolicy(self)

    def act(
        self,
        observations: Floats,
        masks: Bytes,
        rng: np.random.Generator,
        seats: SeatHandles | None = None,
        worlds: Worlds | None = None,
    ) -> Ints:
        observations, masks = self.as_rows(observations, masks)
        if not isinstance(seats, SeatHandles) or len(seats) != len(masks):
            raise InputError(
                f"{self.name} remembers which member plays each seat, so it needs `seats=`, with one handle for each "
                "row. Use choose(env, seat), or pass a batch's handles(games, seats)."
            )
        if self.searches and (not isinstance(worlds, Worlds) or len(worlds) != len(masks)):
            raise InputError(f"{self.name} has a member that searches, so it needs `worlds=`, one for each row.")
        drawn = self._drawn_members(seats, rng)
        actions = np.empty(len(masks), np.int64)
        for index in np.unique(drawn).tolist():
            rows = np.flatnonzero(drawn == index)
            actions[rows] = _ask_member(self.members[index], rows, observations, masks, rng, seats, worlds)
        return actions

    def _drawn_members(self, seats: SeatHandles, rng: np.random.Generator) -> Ints:
        """Return the index of each row's member, which is drawn at the seat's first decision of the game."""
        candidates = rng.choice(len(self.members), size=len(seats), p=self.weights).tolist()
        drawn = [seat.memory.setdefault(_MEMBER, candidate) for seat, candidate in zip(seats, candidates, strict=True)]
        return np.array(drawn, np.int64)


def _ask_member(
    member: Agent,
    rows: Ints,
    observations: Floats,
    masks: Bytes,
    rng: np.random.Generator,
    seats: SeatHandles,
    worlds: Any,
) -> Ints:
    """Get a member's actions for some of the mixture's rows."""
    return ask(
        member,
        observations[rows],
        masks[rows],
        rng,
        worlds=lambda: worlds.select(rows),
        strict=False,  # Whoever asked the mixture decides what an illegal action does.
        seeds=lambda: deals_of(seats)[rows],
        seats=lambda: select_seats(seats, rows, inner_memory=_MEMBERS_MEMORY),
    )


def as_mixture(agent: Any) -> Mixture | None:
    """Return the mixture that an agent is, even if it was loaded as `module:attribute`, or else None."""
    inner = agent.actor if isinstance(agent, ExternalAgent) else agent
    return inner if isinstance(inner, Mixture) else None
