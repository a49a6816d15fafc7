"""Test whether a policy can learn a memory from events, and write the table in docs/results/memory.md.

The script takes about an hour on two cores. If it is stopped, it continues from the runs that are in --out.
"""

import argparse
import itertools
import json
import shutil
from pathlib import Path
from typing import Any

from recall import Recall
from timing import machine, write_results

import parlour_train
from parlour_agents import Estimate, load
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.statistics import estimate, estimate_over_runs
from parlour_agents.formats.tables import as_markdown
from parlour_agents.jobs.dispatch import run_jobs
from parlour_envs import find_game
from parlour_envs.utils.files import write_atomically

SEEDS = range(3)
STEPS = 600_000
DEALS = {"gofish": 4000, "authors": 500}
METHODS: dict[str, dict[str, Any]] = {
    "nothing of the past": {"policy": Recall, "memory": False},
    "its last 64 events": {"policy": Recall, "memory": False, "events": 64},
    "our usual observation": {"policy": Recall},
    "its last 64 events, with policy=attention": {"policy": "attention", "memory": False, "events": 64},
}
SETTINGS: dict[str, Any] = {
    "imitate": 0,
    "players": [],
    "past_share": 0,
    "n_envs": 512,
    "n_steps": 16,
    "threads": 1,
    "batch_size": 1024,
    "learning_rate": 0.004,
    "ent_coef": 0.01,
    "evaluations": 1,
    "eval_deals": 2,
}
OPPONENTS = ("random", "heuristic")


def train_and_measure(job: tuple[Path, str, str, int, int, str]) -> dict[str, Estimate]:
    """Make one run, unless its result is already stored. Returns its payoff against each opponent."""
    out, game, method, seed, steps, device = job
    folder = out / f"{game}-{list(METHODS).index(method)}-{seed}-{steps}"
    stored = folder / "estimates.json"
    if not stored.exists():
        shutil.rmtree(folder, ignore_errors=True)
        settings = SETTINGS | METHODS[method] | {"seed": seed, "steps": steps, "device": device}
        agent = parlour_train.train(game, out=folder, quiet=True, **settings).agent
        rules = find_game(game).configure({})
        seeds = deal_seeds(DEALS[game], "memory")
        played = {name: play_duplicate(agent, load(name, game), rules, seeds) for name in OPPONENTS}
        write_atomically(stored, json.dumps({name: estimate(scores.payoffs) for name, scores in played.items()}))
    return {name: Estimate(*found) for name, found in json.loads(stored.read_text()).items()}


def cell(payoffs: list[Estimate]) -> str:
    mean, _, high = estimate_over_runs(payoffs)
    return f"{mean:+.3f} ± {high - mean:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/memory"), help="the folder for the runs")
    parser.add_argument("--steps", type=int, default=STEPS, help="the length of each run")
    parser.add_argument("--device", default="cpu", help="the device on which to train")
    parser.add_argument("--workers", type=int, default=2, help="the number of processes")
    arguments = parser.parse_args()
    runs = list(itertools.product(DEALS, METHODS, SEEDS))
    jobs = [(arguments.out, *run, arguments.steps, arguments.device) for run in runs]
    results = {runs[index]: payoffs for index, payoffs in run_jobs(train_and_measure, jobs, arguments.workers)}
    rows = [["Game", "The policy is shown", *(f"Against {name}" for name in OPPONENTS)]]
    for game, method in itertools.product(DEALS, METHODS):
        row = [find_game(game).title, method]
        for opponent in OPPONENTS:
            row.append(cell([results[game, method, seed][opponent] for seed in SEEDS]))
        rows.append(row)
    flags = f"--device {arguments.device} --workers {arguments.workers}"
    setup = f"Each run took {arguments.steps:,} steps, with `{flags}`.\n{machine('torch', 'numba')}"
    write_results("memory.md", {"payoffs": as_markdown(rows), "machine": setup})


if __name__ == "__main__":
    main()
