"""Can a policy learn from events what our observation remembers for it? Writes the table in docs/history.md.

It takes about an hour on two cores. If it is stopped, it carries on from the runs in --out.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from recall import Recall
from timing import machine, write_results

import parlour_train
from parlour_agents import load
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.statistics import student_margin
from parlour_agents.formats.tables import as_markdown
from parlour_agents.jobs.dispatch import run_jobs
from parlour_envs import find_game
from parlour_envs.utils.files import write_atomically

SEEDS, STEPS = range(3), 600_000
DEALS = {"gofish": 4000, "authors": 500}
METHODS: dict[str, dict[str, Any]] = {
    "nothing of the past": {"policy": Recall, "memory": False},
    "its last 64 events": {"policy": Recall, "memory": False, "events": 64},
    "our hand-made memory": {"policy": Recall},
    "its last 64 events, with policy=attention": {"policy": "attention", "memory": False, "events": 64},
}
SETTINGS: dict[str, Any] = {"imitate": 0, "players": [], "past_share": 0, "n_envs": 512, "n_steps": 16, "threads": 1}
SETTINGS |= {"batch_size": 1024, "learning_rate": 0.004, "ent_coef": 0.01, "evaluations": 1, "eval_deals": 2}
RIVALS = ("random", "heuristic")


def run(job: tuple[Path, str, str, int, int, str]) -> dict[str, float]:
    out, game, method, seed, steps, device = job
    folder = out / f"{game}-{list(METHODS).index(method)}-{seed}-{steps}"
    if not (folder / "result.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        settings = SETTINGS | METHODS[method] | {"seed": seed, "steps": steps, "device": device}
        agent = parlour_train.train(game, out=folder, quiet=True, **settings).agent
        rules, deals = find_game(game).configure({}), deal_seeds(DEALS[game], "memory")
        result = {name: play_duplicate(agent, load(name, game), rules, deals).payoffs.mean() for name in RIVALS}
        write_atomically(folder / "result.json", json.dumps(result))
    return json.loads((folder / "result.json").read_text())


def cell(payoffs: list[float]) -> str:
    return f"{np.mean(payoffs):+.3f} ± {student_margin(np.array(payoffs)):.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/memory"))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    arms = [(game, method) for game in DEALS for method in METHODS]
    jobs = [(given.out, *arm, seed, given.steps, given.device) for arm in arms for seed in SEEDS]
    results = dict(run_jobs(run, jobs, given.workers))
    rows = [["game", "the policy is shown", *(f"against {name}" for name in RIVALS)]]
    for number, (game, method) in enumerate(arms):
        runs = [results[number * len(SEEDS) + seed] for seed in SEEDS]
        rows.append([find_game(game).title, method, *(cell([each[name] for each in runs]) for name in RIVALS)])
    how = f"Each run took {given.steps:,} steps, with `--device {given.device} --workers {given.workers}`."
    write_results("history.md", __file__, f"\n{as_markdown(rows)}\n{how}\n{machine('torch', 'numba')}\n")
