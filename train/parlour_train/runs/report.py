"""The end of a run: the final evaluation, and the report that explains its figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import Scores
from parlour_agents.evaluation.match_result import explain_payoffs
from parlour_agents.evaluation.run_folders import BEST
from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.loading import path_name
from parlour_agents.planning.guided_search import GuidedSearch
from parlour_agents.planning.imagined_games import ValuedAgent
from parlour_agents.planning.world_checks import why_no_worlds
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.tracks.definition import PANEL
from parlour_envs.registry import is_registered
from parlour_envs.seating.opponent_mix import SELF, OpponentMix
from parlour_train.runs.config import Config
from parlour_train.runs.evaluation import (
    TARGET,
    Evaluator,
    Row,
    as_columns,
    measure,
    play_rivals,
    read_estimate,
    summarize,
)

_TARGET_PAYOFF = f"payoff_{TARGET}"
_MOST_SEARCH_DEALS = 100


@dataclass(frozen=True)
class Result:
    """What a run made. You can pass a result wherever a run's folder is wanted, such as to `parlour_agents.load`.

    Attributes:
        folder: The run's folder.
        agent: The agent as it was when training ended.
        payoffs: The agent's mean payoff in the final evaluation, with its 95% confidence interval, against each rival.
            The rivals are `"random"` and `"heuristic"`, or `"target"` in a run with `exploit`, or `"panel"` on a track.
            A rival takes all the seats of the other teams. In a game that is not zero-sum, the agent plays every seat,
            and the only key is `"self"`. The dict is empty if Ctrl-C or SIGTERM stopped the run.
        win_rates: The share of games that the agent won, in the same form. A shared win counts as a fraction.
            The dict is empty in a game that is not zero-sum.
        report: The text that `parlour-train` prints at the end.
        interrupted: Whether the run was stopped before it had finished, by Ctrl-C, SIGTERM, a callback or
            `on_evaluation`. Such a run can be resumed.
    """

    folder: Path
    agent: TrainedAgent
    payoffs: dict[str, Estimate]
    win_rates: dict[str, Estimate]
    report: str
    interrupted: bool

    def __fspath__(self) -> str:
        return str(self.folder)


class Findings(NamedTuple):
    """Columns for `training.final` in agent.json, and the lines of the report that explain them."""

    columns: Row
    lines: list[str]


def final_evaluation(evaluator: Evaluator, agent: Agent, last_row: Row) -> Findings:
    """Evaluate the finished policy on more deals, which had no part in choosing the best policy."""
    config = evaluator.config
    deals = 5 * config.settings.eval_deals
    played = play_rivals(agent, evaluator.rivals, evaluator.rules, deals, "final")
    columns = summarize(played, evaluator.rivals, config.game, evaluator.rules) | {"deals": deals}

    if not config.game.zero_sum:
        payoff = read_estimate(columns, f"payoff_{SELF}")
        lines = [
            f"{config.game.title} is not zero-sum, so the agent played all the seats itself, on {deals:,} new deals.",
            f"  mean payoff of a seat: {payoff}",
            "The brackets hold a 95% confidence interval. A payoff is what a seat wins or loses in one game.",
        ]
        return Findings(columns, lines)

    lines = _results_against_rivals(evaluator, played, columns)
    if config.exploits:
        more = _best_response_findings(evaluator, agent, read_estimate(columns, _TARGET_PAYOFF), deals, last_row)
    else:
        more = _exact_exploitability(evaluator, agent, "exploitability", "this agent")
    return Findings(columns | more.columns, lines + more.lines)


def _results_against_rivals(evaluator: Evaluator, played: dict[str, list[Scores]], columns: Row) -> list[str]:
    players = evaluator.rules.num_players
    teams = evaluator.config.game.teams_for(evaluator.rules)
    if _has_partners(evaluator):
        places, sides = f"as each of the {len(teams)} teams, in all of that team's seats", "teams"
    else:
        places, sides = f"in each of the {players} seats", "players"
    lines = [f"The agent played {columns['deals']:,} new deals {places}. Its rival had the other seats."]
    payoffs_seen: set[float] = set()
    for name, rival in evaluator.rivals.items():
        win_rate = read_estimate(columns, f"wins_{name}").as_percent()
        payoff = read_estimate(columns, f"payoff_{name}")
        title = "the panel" if name == PANEL else _title(rival)
        lines.append(f"  against {title}: win rate {win_rate}, mean payoff {payoff}")
        for scores in played[name]:
            payoffs_seen.update(np.unique(scores.payoffs))
    intervals = "The brackets hold 95% confidence intervals."
    if len(set(map(len, teams))) == 1:  # With teams of different sizes, parity depends on which team tends to win.
        intervals += f" Equal {sides} each win {1 / len(teams):.1%} (parity)."
    return [*lines, intervals, explain_payoffs(payoffs_seen, evaluator.config.game, evaluator.rules)]


def _has_partners(evaluator: Evaluator) -> bool:
    return len(evaluator.config.game.teams_for(evaluator.rules)) < evaluator.rules.num_players


def evaluated_result(
    config: Config, folder: Path, agent: TrainedAgent, rivals: list[str], final: Findings, stopped_at: int | None
) -> Result:
    """`stopped_at` is the step at which the user's own code ended the run early, or None if the run has finished."""
    payoffs = {name: read_estimate(final.columns, f"payoff_{name}") for name in rivals}
    win_rates = {name: read_estimate(final.columns, f"wins_{name}") for name in rivals if name != SELF}
    has_name = config.game_code or config.is_installed or is_registered(config.game)
    game_argument = repr(config.game_code or config.game.short_id) if has_name else "your_game"
    last = path_name(folder)
    best = path_name(folder / BEST)
    lines = [
        *final.lines,
        f"The last agent is saved in {last}, and the one that did best during training in {best}.",
        f"To load the last agent: parlour_agents.load({last!r}, game={game_argument})",
    ]
    if config.track is not None:
        steps = agent.about["training"]["agent_steps"]
        lines.append(f"The track {config.track.name} scores the last agent, which learned from {steps:,} steps.")
    if stopped_at is not None:
        lines.append(f"The run is unfinished: it was stopped at step {stopped_at:,} of {config.settings.steps:,}.")
    return Result(folder, agent, payoffs, win_rates, "\n".join(lines), interrupted=stopped_at is not None)


def stopped_result(folder: Path, agent: TrainedAgent, saved_steps: int | None) -> Result:
    """`saved_steps` is the step of the run's checkpoint, or None if it has no checkpoint."""
    report = "Stopped before its first step." if saved_steps is None else f"Stopped and saved at step {saved_steps:,}."
    return Result(folder, agent, {}, {}, report, interrupted=True)


def _title(rival: OpponentMix) -> str:
    if len(rival.choices) == 1:
        return rival.choices[0].name
    return " and ".join(f"{agent.name} ({share:.0%})" for agent, share in zip(rival.choices, rival.shares, strict=True))


def _exact_exploitability(evaluator: Evaluator, agent: Agent, column: str, title: str) -> Findings:
    found = evaluator.exploitability(agent)
    if found is None:
        return Findings({}, [])
    meaning = "That is the mean payoff of the best possible opponent. At 0, no strategy can gain against the agent."
    if _has_partners(evaluator):
        meaning = "That is the most that one seat can gain by changing its play alone. A whole team may gain more."
    return Findings({column: float(found)}, [f"The exploitability of {title} is {found.in_words()}.", meaning])


def _best_response_findings(evaluator: Evaluator, policy: Agent, gain: Estimate, deals: int, last_row: Row) -> Findings:
    """Report the greater gain of the policy alone and the policy with search. `gain` is that of the policy alone."""
    targets = evaluator.rivals[TARGET]
    columns: Row = {"gain_by": "policy", "gain_deals": deals}
    search_deals = evaluator.config.settings.search_deals
    if search_deals is None:
        search_deals = min(_MOST_SEARCH_DEALS, evaluator.config.settings.eval_deals)
    search_gain, lines = _try_search(evaluator, policy, search_deals, last_row)
    if search_gain is not None and search_gain >= gain:
        gain = search_gain
        columns = {"gain_by": "search", "gain_deals": search_deals}
    columns = as_columns("gain", gain) | columns
    lines.append(f"The new agent gains {gain} in a game, where an equal player would gain 0.")
    bounded = "what a whole team can gain against" if _has_partners(evaluator) else "the exploitability of"
    lines.append(f"A stronger opponent may exist, so that is a lower bound on {bounded} {_title(targets)}.")

    if len(targets.choices) > 1:
        return Findings(columns | {"target_version": None}, lines)
    (target,) = targets.choices
    exact = _exact_exploitability(evaluator, target, "target_exploitability", target.name)
    return Findings(columns | {"target_version": target.version} | exact.columns, lines + exact.lines)


def _try_search(evaluator: Evaluator, policy: Agent, deals: int, last_row: Row) -> tuple[Estimate | None, list[str]]:
    """Return the gain of a search that the policy guides, if it is worth measuring, and lines for the report.

    The search must first beat the policy alone in a trial on other deals, so that luck seldom makes it the winner.
    """
    if not deals:
        return None, []
    targets = evaluator.rivals[TARGET]
    reason = _why_no_search(policy, targets)
    if reason:
        return None, [f"Search was not tried, because {reason}."]
    search = GuidedSearch(policy, others=targets.choices[0])

    def gain_of_search(count: int, label: str) -> Estimate:
        return read_estimate(measure(search, evaluator.rivals, evaluator.rules, count, label), _TARGET_PAYOFF)

    alone = read_estimate(last_row, _TARGET_PAYOFF)
    trial = gain_of_search(max(2, deals // 2), "progress")
    lines = [f"In a trial on other deals, the policy gained {alone} alone, and {trial} with search."]
    # If the means were compared, a few lucky deals could put a vague figure in the place of a precise one.
    if trial.low <= alone.low:
        return None, lines
    gain = gain_of_search(deals, "final")
    return gain, [*lines, f"On {deals:,} new deals, the policy with search gained {gain}."]


def _why_no_search(policy: Agent, targets: OpponentMix) -> str | None:
    if len(targets.choices) > 1:
        return "it imagines one agent in the other seats, and not a mixture"
    (target,) = targets.choices
    if target.remembers:
        return f"{target.name} remembers, and an imagined game has no history"
    if policy.remembers:
        return "the new policy reads events, and an imagined game has no history"
    if target.is_slow:
        return f"{target.name} searches too, which would take hours"
    if not (isinstance(policy, ValuedAgent) and policy.value):
        return "it needs the value head of Parlour's own network, trained by PPO or td"
    reason = why_no_worlds(policy.game, "it")
    return reason.removesuffix(".") if reason else None
