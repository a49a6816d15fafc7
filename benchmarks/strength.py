"""How strong are ppo-v1 and search, and how exploitable? Writes docs/strength.md's results.

It needs examples/poker installed, and takes about 40 minutes on two cores. It carries on from the results in --out,
and replaces the best responses that are shipped beside the agents.
"""

import argparse
import json
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import machine, write_results

import parlour_train
from parlour_agents import Agent, exploitability, load
from parlour_agents.evaluation.duplicate import Scores, arena_options, deal_seeds, play_duplicate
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

# Deals between networks, deals for search, and the exploiter's steps and deals for search.
BUDGETS = {
    "gofish": (40_000, 600, 2_000_000, 200),
    "authors": (2000, 40, 1_500_000, 30),
    "tuxedo": (6000, 200, 3_000_000, 100),
    "ginpoker": (40_000, 8000, 2_000_000, 1500),
    "diamondclub": (12_000, 400, 1_500_000, 120),
    "diamondthief": (30_000, 200, 2_000_000, 20),
    "donkey": (1200, 120, 4_000_000, 16),
    "pig": (800, 60, 3_000_000, 6),
    "spoons": (1500, 600, 3_000_000, 12),
    "myshipsails": (8000, 5000, 3_000_000, 600),
    "slapjack": (2000, 60, 3_000_000, 12),
    "snap": (2000, 30, 2_000_000, 6),
}
SMALL_FISH = {"num_players": 2, "ranks": 3, "hand": 3}
SOLVED = {
    "Leduc poker, random": (LEDUC, {}, "random"),
    "Leduc poker, its preset's agent": (LEDUC, {}, None),
    "Go Fish, ranks=3 hand=3, ppo-v0": ("gofish", SMALL_FISH, "ppo-v0"),
    "Go Fish, ranks=3 hand=3, ppo-v1": ("gofish", SMALL_FISH, "ppo-v1"),
}
QUIET: dict[str, Any] = {"quiet": True, "threads": 1, "evaluations": 2, "exploitability": "never"}


def duel(game: Game, agent: str | Agent, table: str, deals: int, **options: Any) -> Scores:
    rules, seeds = arena_options(game, options), deal_seeds(deals, "strength")
    return play_duplicate(load(agent, game), load(table, game), rules, seeds)


def milliseconds(scores: Scores) -> float:
    return 1000 * scores.seconds / scores.decisions


def changed_rules(game: Game) -> list[dict[str, Any]]:
    """Each switch or choice changed, with a second switch where it needs that, and the two extremes of table."""
    usual, changes = game.configure({}), []
    allowed = {name: each for name, each in game.options.allowed().items() if name not in COMMON_OPTIONS}
    switches = [{name: not getattr(usual, name)} for name, each in allowed.items() if each.kind is bool]
    choices = {name: each.choices for name, each in allowed.items()} | {"packs": (2,) * ("packs" in allowed)}
    choices["num_players"] = (game.player_counts[0], game.player_counts[-1])
    others = [{name: each} for name, values in choices.items() for each in values if each != getattr(usual, name)]
    for change in switches + others:
        changes.append(change | {"stakes": True} if "fouls" in change else change)
    return changes


def networks(name: str, out: Path) -> dict[str, Any]:
    game, deals, changes = find_game(name), BUDGETS[name][0], {}
    for change in changed_rules(game):
        count = deals // (8 if change.get("num_players", 0) < 8 and "guts" not in change else 40)
        payoffs = duel(game, "ppo-v1", "heuristic", count, **change).payoffs
        chance = measured(payoffs).p_value()
        changes[" ".join(f"{key}={json.dumps(value)}" for key, value in change.items())] = estimate(payoffs), chance
    against = {
        table: estimate(duel(game, "ppo-v1", table, count).payoffs)
        for table, count in (("ppo-v0", 4 * deals), ("heuristic", deals // 2))
    }
    return against | {"changes": changes}


def searches(name: str, out: Path) -> dict[str, Any]:
    game, deals = find_game(name), BUDGETS[name][1]
    duel(game, "search", "ppo-v1", 1, max_cycles=10)  # which compiles it
    scores = duel(game, "search", "ppo-v1", deals)
    found: dict[str, Any] = {"gain": estimate(scores.payoffs), "ms": milliseconds(scores), "trees": {}}
    if name == "tuxedo":
        duel(game, "ismcts", "ppo-v1", 1, max_cycles=10)
        usual = load("ismcts", game).simulations  # type: ignore[attr-defined]
        for budget in (usual, int(round(usual * found["ms"] / milliseconds(duel(game, "ismcts", "ppo-v1", 10)), -1))):
            tree = duel(game, f"ismcts:{budget}", "search", deals)
            found["trees"][budget] = estimate(-tree.payoffs), milliseconds(tree)
    return found


def exploited(folder: Path, game: Any, **settings: Any) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    result = parlour_train.train(game, out=folder, **QUIET, **settings)
    final = result.agent.about["training"]["final"]
    return {
        "gain": [final[f"gain{end}"] for end in ("", "_low", "_high")],
        "by": final["gain_by"],
        "policy": result.payoffs["target"],
    }


def exploits(name: str, out: Path) -> list[dict[str, Any]]:
    (deals, _, steps, search_deals), found = BUDGETS[name], []
    for version, home in enumerate(shipped_folders(find_game(name))):
        budget = {
            "steps": steps,
            "eval_deals": deals // 20 if deals < 30_000 else deals // 50,
            "search_deals": search_deals,
        }
        found.append(exploited(run := out / f"{name}-exploit-{version}", name, exploit=f"ppo-v{version}", **budget))
        load(run).save(home / "exploit")  # type: ignore[attr-defined]
    return found


def solved(name: str, out: Path) -> dict[str, Any]:
    (game, options, target), run = SOLVED[name], out / f"solved-{list(SOLVED).index(name)}"
    if target is None:
        shutil.rmtree(target := out / "leduc", ignore_errors=True)  # type: ignore[assignment]
        parlour_train.train(game, out=target, **QUIET)
    budget = {"steps": 1_000_000, "eval_deals": 10_000, "search_deals": 5000}
    with warnings.catch_warnings(action="ignore", category=UntrainedRules):
        exact = float(exploitability(game, target, options))
        return exploited(run, game, options=options, exploit=target, **budget) | {"exact": exact}


Job = tuple[Callable[[str, Path], Any], str, Path]


def kept(job: Job) -> Any:
    measure, name, out = job
    if not (file := out / f"{measure.__name__} {name}.json").exists():
        write_atomically(file, json.dumps(measure(name, out)))
    return json.loads(file.read_text())


def shown(figures: list[float]) -> str:
    """In bold if the interval leaves out zero."""
    found = Estimate(*figures)
    return f"**{found}**" if found.low > 0 or found.high < 0 else str(found)


def report(results: dict[tuple[Any, str], Any]) -> str:
    changes = {(name, change): each for name in BUDGETS for change, each in results[networks, name]["changes"].items()}
    behind = [key for key in significant({key: each[1] for key, each in changes.items()}) if changes[key][0][0] < 0]
    rows = [["game", "ppo-v1 against ppo-v0", "ppo-v1 against heuristic", "the same, under its worst change of rules"]]
    rows[0] += ["search against ppo-v1", "ms a move", "greatest gain on ppo-v0", "greatest gain on ppo-v1"]
    for name in BUDGETS:
        own, search = results[networks, name], results[searches, name]
        change, (worst, _) = min(own["changes"].items(), key=lambda pair: pair[1][0][0])
        row = [find_game(name).title, shown(own["ppo-v0"]), shown(own["heuristic"]), f"{shown(worst)}: {change}"]
        row += [shown(search["gain"]), f"{search['ms']:.1f}"]
        rows.append(row + [f"{shown(each['gain'])}, by {each['by']}" for each in results[exploits, name]])
    lines = [
        f"After Holm's correction over all {len(changes)} changes of rules, ppo-v1 is behind heuristic in "
        + ("; ".join(f"{find_game(name).title} with {change}" for name, change in sorted(behind)) or "none")
        + "."
    ]
    for budget, (gain, taken) in results[searches, "tuxedo"]["trees"].items():
        lines.append(f"In Tuxedo, search scores {shown(gain)} against ismcts:{budget}, at {taken:.1f} ms a move.")
    checks = [["solved game, and target", "exact", "the exploiter's policy", "its greatest gain", "by"]]
    for name in SOLVED:
        each = results[solved, name]
        checks.append([name, f"{each['exact']:.3f}", shown(each["policy"]), shown(each["gain"]), each["by"]])
    table = markdown_table(rows)
    return "\n".join(["", table, *lines, "", markdown_table(checks), machine("numba", "torch"), ""])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/strength"))
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    jobs: list[Job] = [(measure, name, given.out) for measure in (exploits, searches, networks) for name in BUDGETS]
    jobs += [(solved, name, given.out) for name in SOLVED]
    write_results(
        "strength.md", __file__, report({jobs[i][:2]: each for i, each in run_jobs(kept, jobs, given.workers)})
    )
