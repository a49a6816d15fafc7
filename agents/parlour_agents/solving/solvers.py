"""Agents that solve the game that they find themselves in, and then look up each move."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.solving.algorithms import best_response, minimise_regret, paid
from parlour_agents.solving.numbering import UNKNOWN, Numbering
from parlour_agents.solving.policy_tables import Policy, policy_of
from parlour_agents.solving.sequence_form import Tree, tree_of
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, digests_of
from parlour_envs.registry import find_game
from parlour_envs.seating.actors import sample_actions
from parlour_envs.trees.layers import spans
from parlour_envs.trees.walking import tree_options
from parlour_envs.utils.checks import as_seed

BEST_PREFIX = "best:"
SAMPLES, SEARCH_SAMPLES = 200, 20
_SAMPLE_COUNT = Allowed("", int, 2, 100_000, optional=True)


class _Solution(NamedTuple):
    states: Numbering
    firsts: Any
    policy: Doubles


class Solver(Agent):
    """It solves the game once for each set of options that it meets."""

    name, remembers = "solver", True

    def __init__(self, game: Game, seed: int | None) -> None:
        super().__init__(game, seed)
        self._solutions: dict[BaseOptions, _Solution] = {}

    def solve(self, tree: Tree) -> Doubles:
        raise NotImplementedError

    def adopt(self, tree: Tree, policy: Doubles) -> None:
        self._solutions[tree.options] = _Solution(tree.states, tree.firsts, policy)

    def policy_on(self, tree: Tree) -> Doubles:
        if tree.options not in self._solutions:
            self.adopt(tree, self.solve(tree))
        return self._solutions[tree.options].policy

    def probabilities(self, observations: Floats, masks: Bytes, seats: Sequence[SeatHandle] | None = None) -> Doubles:
        """The chance of each action, with one row for each decision."""
        legal = self.as_rows(observations, masks)[1] != 0
        if seats is None or len(seats) != len(legal):
            raise InputError(f"{self.name} remembers, so it needs `seats=`, one for each row: use choose(env, seat).")
        chances, (digests, mix, which) = legal.astype(np.float64), digests_of(seats)
        choosing = legal.sum(axis=1) > 1
        for number in np.unique(which[choosing]).tolist():
            if (options := tree_options(mix[number])) not in self._solutions:
                self.policy_on(tree_of(self.game, options))
            (numbering, firsts, policy), some = self._solutions[options], np.flatnonzero(choosing & (which == number))
            states = numbering.find(digests[some])
            if (states == UNKNOWN).any():
                raise InputError(f"{self.name} needs the seat's whole history since the deal, and this is not one.")
            own = np.zeros((len(some), legal.shape[1]))
            own[legal[some]] = policy[spans(firsts[states], legal[some].sum(axis=1))]
            chances[some] = own
        return chances

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Any = None) -> Ints:
        return sample_actions(self.probabilities(observations, masks, seats), rng)


class BestResponse(Solver):
    """The most that can be had, in any seat, against a table of `target`. `load` knows it as `best:AGENT`.

    `samples` and `seed` are for a target whose policy must be estimated.
    """

    def __init__(self, target: Agent, samples: int | None = None, seed: int | None = 0) -> None:
        if not isinstance(target, Agent):
            raise InputError(f"The target must be an agent from `parlour_agents.load`, not {brief(target)}.")
        if isinstance(target, LanguageAgent):
            raise InputError(f"{target.name} cannot be solved for: that would take many requests in every state.")
        super().__init__(target.game, seed)
        self.target, self.name, self._seed = target, BEST_PREFIX + target.name, as_seed(seed)
        self.samples: int = _SAMPLE_COUNT.check("samples", samples) or (SEARCH_SAMPLES if target.searches else SAMPLES)

    def target_policy(self, tree: Tree) -> Policy:
        return policy_of(tree, self.target, self.samples, np.random.default_rng(self._seed))

    def solve(self, tree: Tree) -> Doubles:
        return best_response(tree, paid(tree, self.target_policy(tree).chances))[0]


class CFR(Solver):
    """The average policy of CFR+. With two players it nears an equilibrium, and with more it need not."""

    name = "cfr"

    def __init__(self, game: str | Game, iterations: int = 1000, seed: int | None = None) -> None:
        super().__init__(find_game(game), seed)
        self.iterations: int = Allowed("", int, 1, 10**9).check("iterations", iterations)

    def solve(self, tree: Tree) -> Doubles:
        return minimise_regret(tree, self.iterations)
