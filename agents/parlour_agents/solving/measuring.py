"""How far an agent is from perfect."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.solving.agents import BestResponse
from parlour_agents.solving.asking import Policy
from parlour_agents.solving.passes import best_response, paid, payoffs
from parlour_agents.solving.tree import Tree, tree_of
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles
from parlour_envs.opponents import meet_rules
from parlour_envs.registry import find_game
from parlour_envs.trees.walking import tree_options


class Estimated(UserWarning):
    """An agent gave no exact policy, so its exploitability comes from samples of its play."""


class Exploitability(float):
    """A float: the mean, over seats, of what a best response gains. That is OpenSpiel's NashConv over the players.

    `values` holds each seat's payoff when the agent takes them all, and `best_values` what `best_response` gets in
    each. Unless it is `exact`, it comes from `samples` choices in each state, and on average is too high. `low` is
    then what a response to half of the samples gains against the other half, which on average is too low.
    """

    exact: bool
    samples: int | None
    low: float
    values: tuple[float, ...]
    best_values: tuple[float, ...]
    best_response: BestResponse

    def as_json(self) -> dict[str, Any]:
        return {"exploitability": float(self)} | {
            key: each for key, each in vars(self).items() if key != "best_response"
        }

    def in_words(self) -> str:
        if self.exact:
            return f"{self:.6f}, exact"
        return f"{self:.3f}, estimated from {self.samples:,} samples in each state ({self.low:.3f} on held-out samples)"


def measure_policy(tree: Tree, policy: Policy) -> tuple[Exploitability, Doubles]:
    """With the policy of the best response."""
    payments = paid(tree, policy.chances)
    values, (best, best_values) = payoffs(tree, payments, policy.chances), best_response(tree, payments)
    result = Exploitability(max(0.0, float(np.mean(best_values - values))))
    result.exact, result.low = not policy.halves, float(result)
    if halves := [paid(tree, half) for half in policy.halves]:
        held_out = [payoffs(tree, test, best_response(tree, train)[0]) for train, test in (halves, halves[::-1])]
        result.low = float(np.clip(np.mean(held_out) - values.mean(), 0, result))
    result.values, result.best_values = tuple(values.tolist()), tuple(best_values.tolist())
    return result, best


def measure_on(tree: Tree, response: BestResponse) -> Exploitability:
    """Of the response's target."""
    result, best = measure_policy(tree, response.target_policy(tree))
    response.adopt(tree, best)
    result.samples, result.best_response = None if result.exact else response.samples, response
    return result


def solved_options(game: Game, options: Mapping[str, Any] | None) -> BaseOptions:
    rules = game.configure(options or {})
    if rules.reward != "outcome" or rules.render_mode:
        name = "render_mode" if rules.render_mode else "reward"
        raise ValueError(f"Exploitability is of a game's payoffs, and draws nothing, so it takes no {name}.")
    return tree_options(rules)


def exploitability(
    game: str | Game, agent: Any, options: Mapping[str, Any] | None = None, samples: int | None = None, seed: int = 0
) -> Exploitability:
    """What a best response with perfect recall gains on an agent that takes every other seat, as a mean over seats.

    The agent is anything that `load` takes. The figure is exact if the agent has `probabilities`. Any other is asked
    `samples` times in each state (by default 200, or 20 if it searches), with a warning. A game that is too large,
    or whose chance cannot be listed, raises `Unsolvable`, which is a `ValueError`.
    """
    from parlour_agents.loading import load  # which loads best responses too

    found = find_game(game)
    rules, target = solved_options(found, options), load(agent, found)
    response = BestResponse(target, samples, seed)
    meet_rules([target], [rules])
    result = measure_on(tree_of(found, rules), response)
    if not result.exact:
        warnings.warn(f"{_why_estimated(target)}, so its exploitability is {result.in_words()}.", Estimated, 2)
    return result


def _why_estimated(agent: Agent) -> str:
    unsteady = hasattr(agent, "probabilities")
    return f"{agent.name} " + ("remembers its own random draws" if unsteady else "has no `probabilities`")
