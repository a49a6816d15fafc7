"""Agents that solve a small game exactly, and then look up each move."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.solving.algorithms import best_response, minimise_regret, terminal_values_against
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
DEFAULT_SAMPLES = 200
DEFAULT_SEARCH_SAMPLES = 20  # An agent that searches is slow, so it is asked less often.
_ALLOWED_SAMPLES = Allowed("", int, 2, 100_000, optional=True)


class _Solution(NamedTuple):
    """A policy, with only those parts of its `Tree` that are needed to look up a move."""

    states: Numbering
    sequence_starts: Any
    policy: Doubles


class Solver(Agent):
    """An agent that solves the game once for each set of options that it meets. A subclass provides `solve`."""

    name = "solver"
    remembers = True  # It finds its information state from the seat's history.

    def __init__(self, game: Game, seed: int | None) -> None:
        super().__init__(game, seed)
        self._solutions: dict[BaseOptions, _Solution] = {}

    def solve(self, tree: Tree) -> Doubles:
        """Compute a policy for every seat, with a probability for each of the tree's sequences."""
        raise NotImplementedError

    def adopt(self, tree: Tree, policy: Doubles) -> None:
        """Play this policy whenever the game has the tree's options."""
        self._solutions[tree.options] = _Solution(tree.states, tree.sequence_starts, policy)

    def policy_on(self, tree: Tree) -> Doubles:
        """Return the agent's policy for a tree, and solve the tree first if that has not been done."""
        if tree.options not in self._solutions:
            self.adopt(tree, self.solve(tree))
        return self._solutions[tree.options].policy

    def probabilities(self, observations: Floats, masks: Bytes, seats: Sequence[SeatHandle] | None = None) -> Doubles:
        """Return the probability of each action, with one row for each decision."""
        _, masks = self.as_rows(observations, masks)
        if seats is None or len(seats) != len(masks):
            raise InputError(f"{self.name} remembers, so it needs `seats=`, one for each row: use choose(env, seat).")
        legal = masks != 0
        probabilities = legal.astype(np.float64)  # This is already right for a decision with one legal action.
        has_choice = legal.sum(axis=1) > 1
        digests, mix, options_of_row = digests_of(seats)  # The rows may come from games with different options.
        for index in np.unique(options_of_row[has_choice]).tolist():
            rows = np.flatnonzero(has_choice & (options_of_row == index))
            probabilities[rows] = self._look_up(tree_options(mix[index]), digests[rows], legal[rows])
        return probabilities

    def _look_up(self, options: BaseOptions, digests: Ints, legal: Any) -> Doubles:
        if options not in self._solutions:
            self.policy_on(tree_of(self.game, options))
        solution = self._solutions[options]
        states = solution.states.find(digests)
        if (states == UNKNOWN).any():
            raise InputError(
                f"{self.name} cannot find this seat's history in the game's tree. It needs the whole history since "
                "the deal."
            )
        probabilities = np.zeros(legal.shape)
        probabilities[legal] = solution.policy[spans(solution.sequence_starts[states], legal.sum(axis=1))]
        return probabilities

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Any = None) -> Ints:
        return sample_actions(self.probabilities(observations, masks, seats), rng)


class ExactPolicy(Solver):
    """Plays as another agent does, and can tell its `probabilities`. This is how OpenSpiel is shown a mixture."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent.game, None)
        self.agent = agent
        self.name = agent.name

    def solve(self, tree: Tree) -> Doubles:
        fewest_samples = 2  # An estimate is refused, so no time is spent on a good one.
        policy = policy_of(tree, self.agent, fewest_samples, self.rng)
        if policy.halves:
            raise InputError(f"{self.name} has no exact policy, because a member has no exact `probabilities`.")
        return policy.chances


class BestResponse(Solver):
    """The agent that gets the highest possible payoff, in any seat, when `target` plays in all the other seats.

    It remembers all that its seat has seen, and never sees hidden cards. It solves the game when it is first asked for
    a move, and again for each new set of options. If the game is too large, that first move fails with the reason.
    `parlour_agents.load("best:AGENT", game)` makes this agent too. The game need not be zero-sum.

    In a game with teams, it takes one seat and expects `target` as its partners, so seat it with a `Lineup`.

    Args:
        target: The agent to play against, from `parlour_agents.load`.
        samples: How many times the target is asked to act in each information state, if its policy has to be estimated.
            It may be from 2 to 100,000. The default is 200, or 20 if the target searches.
        seed: The seed for those samples, and for the agent's own random generator.

    Raises:
        InputError: If `target` is not a loaded agent or is a language model, or if `samples` is out of range.
    """

    def __init__(self, target: Agent, samples: int | None = None, seed: int | None = 0) -> None:
        if not isinstance(target, Agent):
            raise InputError(f"The target must be an agent from `parlour_agents.load`, not {brief(target)}.")
        if isinstance(target, LanguageAgent):
            raise InputError(f"{target.name} cannot be solved for: that would take many requests in every state.")
        super().__init__(target.game, seed)
        self.target = target
        self.name = BEST_PREFIX + target.name
        self._seed = as_seed(seed)
        default_samples = DEFAULT_SEARCH_SAMPLES if target.searches else DEFAULT_SAMPLES
        self.samples: int = _ALLOWED_SAMPLES.check("samples", samples) or default_samples

    def target_policy(self, tree: Tree) -> Policy:
        """Return the target's policy in every state of a tree, exactly if possible and otherwise from samples."""
        return policy_of(tree, self.target, self.samples, np.random.default_rng(self._seed))

    def solve(self, tree: Tree) -> Doubles:
        policy, _ = best_response(tree, terminal_values_against(tree, self.target_policy(tree).chances))
        return policy


class CFR(Solver):
    """An agent that plays the average policy of CFR+, a variant of counterfactual regret minimisation.

    With two players, the policy approaches a Nash equilibrium as the iterations grow. With more players it may not. The
    agent solves the game when it is first asked for a move, and again for each new set of options. If the game is too
    large, that first move fails with the reason.

    Args:
        game: The game to play, as a name or a `Game`.
        iterations: The number of iterations of CFR+. Each iteration updates every seat once.
        seed: The seed of the agent's own random generator, which `Agent.choose` uses. Solving uses no randomness.

    Raises:
        InputError: If the game is unknown or not zero-sum, or if `iterations` is not a whole number from 1 to a
            billion.
    """

    name = "cfr"

    def __init__(self, game: str | Game, iterations: int = 1000, seed: int | None = None) -> None:
        super().__init__(find_game(game), seed)
        self.game.require_zero_sum("CFR")
        self.iterations: int = Allowed("", int, 1, 10**9).check("iterations", iterations)

    def solve(self, tree: Tree) -> Doubles:
        return minimise_regret(tree, self.iterations)
