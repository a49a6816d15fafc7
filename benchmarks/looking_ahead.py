"""Measure `--algo td` and td-v0, and write the tables in docs/results/looking-ahead.md.

Run nothing else on the machine meanwhile. All the parts take about 45 minutes on two cores. With --against, PPO's
preset is also timed in another checkout of Parlour, and those figures are only printed. The part `gains` replaces the
best response that is shipped beside td-v0, so make the official leaderboard again afterwards.
"""

import argparse
import itertools
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import machine, write_results
from training_speed import HERE, SEEDS, finish, python
from trainings import Outcome, Training, describe_over_seeds, payoffs_by_deal, train_all

import parlour_train
from parlour_agents import Agent, load, search
from parlour_agents.evaluation.duplicate import Scores, deal_seeds, match_options, play_duplicate
from parlour_agents.evaluation.statistics import estimate
from parlour_agents.formats.tables import markdown_table
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.loading import shipped_folders
from parlour_envs import GAMES, find_game
from parlour_train.runs.config import load_config

PAGE = "looking-ahead.md"
TUXEDO = find_game("tuxedo")
OPPONENTS = ("heuristic", "ppo-v1")
DEALS = 4000
COMMANDS = {
    "PPO's preset": ["ppo.py"],
    "td, with `--steps 300000`": ["td.py", "--steps", "300000"],
    "td's preset": ["td.py"],
}
# The options of each table at which td-v0 meets ppo-v1, and the number of deals.
TABLES: list[tuple[dict[str, Any], int]] = [
    ({"num_players": 2}, 20_000),
    *(({"num_players": players}, 3000) for players in range(3, 7)),
    *(({option: True}, 3000) for option in ("free_lay", "orange_counts_played", "call_orange")),
]
SEARCH_DEALS = 200
EXPLOIT_STEPS = 3_000_000
# The number of deals on which the agents of each other game are measured.
OTHER_GAMES = {
    "gofish": 5000,
    "authors": 300,
    "ginpoker": 10_000,
    "oldmaid": 2000,
    "diamondclub": 1500,
    "diamondthief": 3000,
}


def learning(against: Path | None, scratch: Path) -> str:
    """Time each whole command in Tuxedo, from starting Python to its exit, and test the agent that it saves."""
    runs = {name: (HERE, flags) for name, flags in COMMANDS.items()}
    if against is not None:
        runs[f"PPO's preset in {against}"] = (against, ["ppo.py"])

    def train(checkout: Path, script: str, *flags: object) -> str:
        out = tempfile.mkdtemp(dir=scratch)
        finish(python(checkout, checkout / "train" / script, "--game", "tuxedo", *flags, "--out", out))
        return out

    for checkout, flags in runs.values():  # This compiles whatever the timed runs need.
        train(checkout, flags[0], "--steps", 1000, "--set", "eval_deals=2")
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in runs}
    for seed, name in itertools.product(SEEDS, runs):
        checkout, flags = runs[name]
        began = time.perf_counter()
        folder = train(checkout, *flags, "--seed", seed)
        seconds[name].append(time.perf_counter() - began)
        payoffs = {opponent: payoffs_by_deal(load(folder), opponent, DEALS) for opponent in OPPONENTS}
        outcomes[name].append(Outcome(0, payoffs))

    rows = [["Run", "Seconds for each seed", *(f"Against `{opponent}`" for opponent in OPPONENTS)]]
    for name in runs:
        each_time = ", ".join(f"{each:.0f}" for each in seconds[name])
        rows.append([name, each_time, *(describe_over_seeds(outcomes[name], opponent) for opponent in OPPONENTS)])
    if against is not None:
        print(*rows.pop(), sep=" | ")
    return markdown_table(rows)


def play(agent: str | Agent, opponent: str, deals: int, options: dict[str, Any] | None = None) -> Scores:
    rules = match_options(TUXEDO, options or {})
    return play_duplicate(load(agent, TUXEDO), load(opponent, TUXEDO), rules, deal_seeds(deals, "benchmark"))


def play_table(table: tuple[dict[str, Any], int]) -> list[str]:
    options, deals = table
    ((name, value),) = options.items()
    payoff = estimate(play("td-v0", "ppo-v1", deals, options).payoffs)
    return [f"`{name}={str(value).lower()}`", f"{deals:,}", str(payoff)]


def tables(workers: int) -> str:
    rows = dict(run_jobs(play_table, TABLES, workers))
    return markdown_table([["Rules", "Deals", "Against `ppo-v1`"], *(rows[index] for index in sorted(rows))])


def speed() -> str:
    """The time for a decision in one batch of games, on one core."""
    rows = [["Agent", "Microseconds a decision"]]
    for name, deals in {"ppo-v1": 1000, "td-v0": 1000, "search": 20}.items():
        play(name, "heuristic", 1)  # This compiles the agent before it is timed.
        scores = play(name, "heuristic", deals)
        rows.append([f"`{name}`", f"{1e6 * scores.seconds / scores.decisions:,.0f}"])
    return markdown_table(rows)


def gain_of(job: tuple[str, Path]) -> list[str]:
    """Return a row for one of the ways to win from td-v0."""
    way, folder = job
    if way in ("ppo", "td"):
        searcher = search(way, TUXEDO, others="td-v0")
        gain = estimate(play(searcher, "td-v0", SEARCH_DEALS).payoffs)
        return [f'search that `{way}` guides, with `others="td"`', f"{SEARCH_DEALS:,}", str(gain)]
    # The run that is shipped also tries a search, so that the leaderboard can find that gain.
    with_td = {"algo": "td", "search_deals": 2 * SEARCH_DEALS}
    settings: dict[str, Any] = with_td if way == "exploit with td" else {"init": "ppo-v1", "search_deals": 0}
    settings |= {"steps": EXPLOIT_STEPS, "threads": 1, "evaluations": 1, "eval_deals": DEALS // 5}
    result = parlour_train.train(TUXEDO, exploit="td-v0", out=folder, quiet=True, **settings)
    flags = "--algo td" if way == "exploit with td" else "--init ppo"
    return [f"`--exploit td {flags}`", f"{DEALS:,}", str(result.payoffs["target"])]


def gains(scratch: Path, workers: int) -> str:
    ways = ["td", "ppo", "exploit with td", "exploit with ppo"]
    rows = dict(run_jobs(gain_of, [(way, scratch / way) for way in ways], workers))
    shipped = shipped_folders(TUXEDO, "td")[0] / "exploit"
    shutil.rmtree(shipped, ignore_errors=True)
    load(scratch / "exploit with td").save(shipped)  # type: ignore[attr-defined]
    return markdown_table([["Rival", "Deals", "Its payoff against `td-v0`"], *(rows[index] for index in sorted(rows))])


def other_games(scratch: Path, workers: int) -> str:
    trainings = {}
    for (game, deals), algo in itertools.product(OTHER_GAMES.items(), ("td", "ppo")):
        opponents = ("heuristic", "ppo")
        trainings[game, algo] = Training(scratch / game / algo, game, {"algo": algo}, deals, opponents)
    outcomes = train_all(trainings, workers)
    rows = [["Game", "Algorithm", "Steps", "CPU seconds", "Against `heuristic`", "Against `ppo`"]]
    for (game, algo), training in trainings.items():
        outcome = outcomes[game, algo]
        steps = load_config(game, None, {}, {"algo": algo}).settings.steps
        payoffs = [str(outcome.estimate(opponent)) for opponent in training.opponents]
        rows.append([GAMES[game].title, algo, f"{steps:,}", f"{outcome.cpu_seconds:.0f}", *payoffs])
    return markdown_table(rows)


def main() -> None:
    parts = ("learning", "tables", "speed", "gains", "games")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the tables to make")
    parser.add_argument("--against", type=Path, help="another checkout of Parlour, whose PPO is timed too")
    parser.add_argument("--workers", type=int, default=2, help="the number of processes for what is not timed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        makers = {
            "learning": lambda: learning(arguments.against and arguments.against.resolve(), scratch),
            "tables": lambda: tables(arguments.workers),
            "speed": speed,
            "gains": lambda: gains(scratch, arguments.workers),
            "games": lambda: other_games(scratch, arguments.workers),
        }
        for part in arguments.only:
            write_results(PAGE, {part: makers[part](), "machine": machine("numba", "torch")})


if __name__ == "__main__":
    main()
