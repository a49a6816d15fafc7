"""Measure the strength and the weaknesses of ppo-v1 and search, and write the tables in docs/results/strength.md.

The script needs examples/poker to be installed, and takes about 40 minutes on two cores. If it is stopped, it continues
from the results that are in --out. It also replaces the best responses that are shipped beside the agents. The official
leaderboard measures what they gain, so make it again afterwards.
"""

import argparse
import json
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from timing import machine, write_results

import parlour_train
from parlour_agents import Agent, exploitability, load
from parlour_agents.evaluation.duplicate import Scores, deal_seeds, match_options, play_duplicate
from parlour_agents.evaluation.statistics import Estimate, estimate, measured, significant
from parlour_agents.formats.tables import markdown_table
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.loading import shipped_folders
from parlour_agents.policies.trained_options import UntrainedRules
from parlour_envs import find_game
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.utils.files import write_atomically
from parlour_poker.leduc import LEDUC


class Budget(NamedTuple):
    """How much is played in one game."""

    deals: int  # between two networks; each kind of match plays a multiple or a fraction of this
    search_deals: int
    exploit_steps: int
    exploit_search_deals: int


BUDGETS = {
    "gofish": Budget(40_000, 600, 2_000_000, 200),
    "authors": Budget(2000, 40, 1_500_000, 30),
    "tuxedo": Budget(6000, 200, 3_000_000, 100),
    "ginpoker": Budget(40_000, 8000, 2_000_000, 1500),
    "diamondclub": Budget(12_000, 400, 1_500_000, 120),
    "diamondthief": Budget(30_000, 200, 2_000_000, 20),
    "donkey": Budget(1200, 120, 4_000_000, 16),
    "pig": Budget(800, 60, 3_000_000, 6),
    "spoons": Budget(1500, 600, 3_000_000, 12),
    "myshipsails": Budget(8000, 5000, 3_000_000, 600),
    "slapjack": Budget(2000, 60, 3_000_000, 12),
    "snap": Budget(2000, 30, 2_000_000, 6),
}
SMALL_FISH = {"num_players": 2, "ranks": 3, "hand": 3}
# Games with an exact answer: the game, its options, and the target. None is an agent trained with the game's preset.
SOLVED = {
    "Leduc poker, random": (LEDUC, {}, "random"),
    "Leduc poker, its preset's agent": (LEDUC, {}, None),
    "Go Fish, ranks=3 hand=3, ppo-v0": ("gofish", SMALL_FISH, "ppo-v0"),
    "Go Fish, ranks=3 hand=3, ppo-v1": ("gofish", SMALL_FISH, "ppo-v1"),
}
QUIET: dict[str, Any] = {"quiet": True, "threads": 1, "evaluations": 2, "exploitability": "never"}


def play(game: Game, agent: str | Agent, opponent: str, deals: int, **options: Any) -> Scores:
    """Play the agent alone against a table of the opponent."""
    rules = match_options(game, options)
    return play_duplicate(load(agent, game), load(opponent, game), rules, deal_seeds(deals, "strength"))


def milliseconds_a_move(scores: Scores) -> float:
    return 1000 * scores.seconds / scores.decisions


def changed_rules(game: Game) -> list[dict[str, Any]]:
    """Each way to change one switch or choice from its default, and the fewest and the most players."""
    defaults = game.configure({})
    allowed = {name: each for name, each in game.options.allowed().items() if name not in COMMON_OPTIONS}
    changes = [{name: not getattr(defaults, name)} for name, each in allowed.items() if each.kind is bool]
    choices: dict[str, Any] = {name: each.choices for name, each in allowed.items()}
    choices["num_players"] = (game.player_counts[0], game.player_counts[-1])
    if "packs" in allowed:
        choices["packs"] = (2,)
    for name, values in choices.items():
        changes += [{name: value} for value in values if value != getattr(defaults, name)]
    for change in changes:
        if "fouls" in change:  # Authors allows fouls only when it is played for stakes.
            change["stakes"] = True
    return changes


def measure_network(name: str, out: Path) -> dict[str, Any]:
    """ppo-v1 against ppo-v0 and the heuristic, and against the heuristic under each change of rules."""
    game = find_game(name)
    deals = BUDGETS[name].deals
    changes = {}
    for change in changed_rules(game):
        is_slow = change.get("num_players", 0) >= 8 or "guts" in change
        payoffs = play(game, "ppo-v1", "heuristic", deals // (40 if is_slow else 8), **change).payoffs
        title = " ".join(f"{option}={json.dumps(value)}" for option, value in change.items())
        changes[title] = {"payoff": estimate(payoffs), "p_value": measured(payoffs).p_value()}
    return {
        "ppo-v0": estimate(play(game, "ppo-v1", "ppo-v0", 4 * deals).payoffs),
        "heuristic": estimate(play(game, "ppo-v1", "heuristic", deals // 2).payoffs),
        "changes": changes,
    }


def measure_search(name: str, out: Path) -> dict[str, Any]:
    """search against ppo-v1, and in Tuxedo against ismcts too."""
    game = find_game(name)
    deals = BUDGETS[name].search_deals
    play(game, "search", "ppo-v1", 1, max_cycles=10)  # This compiles the search before it is timed.
    scores = play(game, "search", "ppo-v1", deals)
    found: dict[str, Any] = {"gain": estimate(scores.payoffs), "ms": milliseconds_a_move(scores), "ismcts": {}}
    if name == "tuxedo":
        play(game, "ismcts", "ppo-v1", 1, max_cycles=10)
        default_budget = load("ismcts", game).simulations  # type: ignore[attr-defined]
        default_ms = milliseconds_a_move(play(game, "ismcts", "ppo-v1", 10))
        equal_time_budget = int(round(default_budget * found["ms"] / default_ms, -1))
        for budget in (default_budget, equal_time_budget):
            scores = play(game, f"ismcts:{budget}", "search", deals)
            found["ismcts"][budget] = estimate(-scores.payoffs), milliseconds_a_move(scores)
    return found


def train_best_response(folder: Path, game: Any, **settings: Any) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    result = parlour_train.train(game, out=folder, **QUIET, **settings)
    final = result.agent.about["training"]["final"]
    return {
        "gain": [final["gain"], final["gain_low"], final["gain_high"]],
        "by": final["gain_by"],
        "policy": result.payoffs["target"],
    }


def ship_best_responses(name: str, out: Path) -> None:
    """Train a best response to each version of our agent, and save it beside that agent."""
    budget = BUDGETS[name]
    settings = {
        "steps": budget.exploit_steps,
        "eval_deals": budget.deals // (20 if budget.deals < 30_000 else 50),
        "search_deals": budget.exploit_search_deals,
    }
    for version, shipped in enumerate(shipped_folders(find_game(name))):
        folder = out / f"{name}-exploit-{version}"
        train_best_response(folder, name, exploit=f"ppo-v{version}", **settings)
        load(folder).save(shipped / "exploit")  # type: ignore[attr-defined]


def measure_solved(name: str, out: Path) -> dict[str, Any]:
    """The gain of a trained best response, beside the exact exploitability."""
    target: Any
    game, options, target = SOLVED[name]
    if target is None:
        target = out / "leduc"
        shutil.rmtree(target, ignore_errors=True)
        parlour_train.train(game, out=target, **QUIET)
    folder = out / f"solved-{list(SOLVED).index(name)}"
    settings = {"steps": 1_000_000, "eval_deals": 10_000, "search_deals": 5000}
    with warnings.catch_warnings(action="ignore", category=UntrainedRules):
        exact = float(exploitability(game, target, options))
        return train_best_response(folder, game, options=options, exploit=target, **settings) | {"exact": exact}


Measure = Callable[[str, Path], Any]
Results = dict[tuple[Measure, str], Any]


def run_once(job: tuple[Measure, str, Path]) -> Any:
    """Make a measurement, unless its result is already stored."""
    measure, name, out = job
    stored = out / f"{measure.__name__} {name}.json"
    if not stored.exists():
        write_atomically(stored, json.dumps(measure(name, out)))
    return json.loads(stored.read_text())


def cell(figures: list[float]) -> str:
    """A payoff and its interval, in bold if the interval excludes zero."""
    payoff = Estimate(*figures)
    return f"**{payoff}**" if payoff.low > 0 or payoff.high < 0 else str(payoff)


def networks_table(results: Results) -> str:
    rows = [["Game", "Against `heuristic`", "Against `ppo-v0`"]]
    for name in BUDGETS:
        found = results[measure_network, name]
        rows.append([find_game(name).title, cell(found["heuristic"]), cell(found["ppo-v0"])])
    return markdown_table(rows)


def changed_rules_table(results: Results) -> str:
    rows = [["Game", "Worst change of rules", "Against `heuristic`"]]
    means, p_values = {}, {}
    for name in BUDGETS:
        title = find_game(name).title
        changes = results[measure_network, name]["changes"]
        for change, found in changes.items():
            means[title, change] = found["payoff"][0]
            p_values[title, change] = found["p_value"]
        worst = min(changes, key=lambda change: means[title, change])
        rows.append([title, f"`{worst}`", cell(changes[worst]["payoff"])])
    losses = [f"{title} with {change}" for title, change in sorted(significant(p_values)) if means[title, change] < 0]
    summary = f"`ppo-v1` is not significantly worse than `heuristic` under any of the {len(means)} changes."
    if losses:
        summary = f"`ppo-v1` is significantly worse than `heuristic` under these changes: {'; '.join(losses)}."
    return f"{markdown_table(rows)}\n{summary}\n"


def search_table(results: Results) -> str:
    rows = [["Game", "Against `ppo-v1`", "Milliseconds a move"]]
    for name in BUDGETS:
        found = results[measure_search, name]
        rows.append([find_game(name).title, cell(found["gain"]), f"{found['ms']:.1f}"])
    return markdown_table(rows)


def ismcts_table(results: Results) -> str:
    rows = [["Opponent", "Its milliseconds a move", "Payoff of `search`"]]
    for budget, (payoff, milliseconds) in results[measure_search, "tuxedo"]["ismcts"].items():
        rows.append([f"`ismcts:{budget}`", f"{milliseconds:.1f}", cell(payoff)])
    return markdown_table(rows)


def solved_table(results: Results) -> str:
    rows = [["Game and target", "Exact", "Gain of the policy", "Gain that the run reports", "By"]]
    for name in SOLVED:
        found = results[measure_solved, name]
        rows.append([name, f"{found['exact']:.3f}", cell(found["policy"]), cell(found["gain"]), found["by"]])
    return markdown_table(rows)


def report(results: Results) -> dict[str, str]:
    return {
        "networks": networks_table(results),
        "rules": changed_rules_table(results),
        "search": search_table(results),
        "ismcts": ismcts_table(results),
        "solved": solved_table(results),
        "machine": machine("numba", "torch"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/strength"), help="the folder for runs and results")
    parser.add_argument("--workers", type=int, default=2, help="the number of processes")
    arguments = parser.parse_args()
    wanted = [(measure, name) for measure in (ship_best_responses, measure_search, measure_network) for name in BUDGETS]
    wanted += [(measure_solved, name) for name in SOLVED]
    jobs = [(measure, name, arguments.out) for measure, name in wanted]
    results = {wanted[index]: result for index, result in run_jobs(run_once, jobs, arguments.workers)}
    write_results("strength.md", report(results))


if __name__ == "__main__":
    main()
