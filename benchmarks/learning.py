"""Time whole training commands, measure the agents that they make, and write the tables in docs/results/learning.md.

Run nothing else on the machine meanwhile. If the script is stopped, it continues from the runs that are in --out.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from timing import machine, write_results

from parlour_agents import Estimate, load
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.statistics import estimate, estimate_over_runs
from parlour_agents.formats.tables import as_markdown
from parlour_envs import find_game
from parlour_train.runs.config import load_config

SEEDS = range(3)
# For each game, the lengths of run to try, and the number of deals on which each agent is measured.
STEPS = {
    "tuxedo": (3_000_000, 4_500_000),
    "gofish": (2_000_000, 3_000_000, 4_000_000),
    "diamondclub": (3_000_000, 4_500_000),
    "donkey": (2_000_000, 4_000_000),
}
DEALS = {"tuxedo": 4000, "gofish": 40_000, "diamondclub": 20_000, "donkey": 1500}
TRAIN = "import sys; from parlour_train.cli import main; sys.exit(main())"

ABLATION_STEPS = 1_000_000
# Only SB3's own update can stop early, so setting a KL limit that is never reached makes PPO use that update.
TORCH_UPDATE = "from parlour_train.learners.ppo import PPO; PPO.target_kl = property(lambda _: 1e9, lambda *_: None)"
# For each change, its settings, and any Python code to run before training.
ABLATIONS = {
    "nothing": ("", ""),
    "one seat learns, against snapshots": ("past_share=1", ""),
    "larger rollouts, in two epochs": ("n_envs=2048 n_steps=8 batch_size=1024 n_epochs=2", ""),
    "GAE lambda 0.95": ("gae_lambda=0.95", ""),
    "one thread": ("threads=1", ""),
    "torch makes the updates": ("", TORCH_UPDATE),
    "a plain network, in torch": ("policy=mlp", ""),
}


class Measurements(NamedTuple):
    """What one training command gave. Each list has an entry for each seed."""

    payoffs: list[Estimate]
    seconds: list[float]
    steps_a_second: list[float]

    def describe_payoffs(self) -> str:
        by_seed = ", ".join(f"{payoff.mean:+.3f}" for payoff in self.payoffs)
        return f"{estimate_over_runs(self.payoffs).mean:+.3f} ({by_seed})"


def timed_run(folder: Path, flags: Sequence[object], prelude: str = "") -> float:
    """Train into the folder, unless that was done already. Returns the seconds from starting Python to its exit."""
    stored = folder / "timing.json"
    if not stored.exists():
        shutil.rmtree(folder, ignore_errors=True)
        command = [sys.executable, "-c", f"{prelude}\n{TRAIN}", *map(str, flags), "--out", str(folder)]
        began = time.perf_counter()
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode:
            raise SystemExit(finished.stderr[-2000:])
        stored.write_text(json.dumps(time.perf_counter() - began))
    return json.loads(stored.read_text())


def fill_cache(game: str) -> None:
    """Compile the game and the learner, so that no timed run includes compiling."""
    flags = ["--game", game, "--steps", 1000, "--set", "eval_deals=2", "evaluations=1"]
    with tempfile.TemporaryDirectory() as folder:
        timed_run(Path(folder) / "run", flags)


def steps_a_second(folder: Path) -> float:
    """The rate from one update to the next. Taking the median leaves out the pauses for evaluation."""
    updates = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/learning_rate")
    return statistics.median(
        (later.step - earlier.step) / (later.wall_time - earlier.wall_time)
        for earlier, later in itertools.pairwise(updates)
    )


def payoff_against_heuristic(folder: Path, game: str) -> Estimate:
    stored = folder / "estimate.json"
    if not stored.exists():
        rules = load_config(game, None, {}, {}).eval_rules
        seeds = deal_seeds(DEALS[game], "benchmark")
        scores = play_duplicate(load(folder, game), load("heuristic", game), rules, seeds)
        stored.write_text(json.dumps(estimate(scores.payoffs)))
    return Estimate(*json.loads(stored.read_text()))


def measure_command(root: Path, game: str, flags: Sequence[object] = (), prelude: str = "") -> Measurements:
    """Run one training command from each seed."""
    found = Measurements([], [], [])
    for seed in SEEDS:
        folder = root / f"seed-{seed}"
        found.seconds.append(timed_run(folder, ["--game", game, "--seed", seed, *flags], prelude))
        found.payoffs.append(payoff_against_heuristic(folder, game))
        found.steps_a_second.append(steps_a_second(folder))
    print(f"{root}: {min(found.seconds):.0f} s, {found.describe_payoffs()}", file=sys.stderr)
    return found


def training_times(out: Path) -> dict[str, str]:
    """The payoff and the time for each length of run, and the rate of training in each game."""
    times = [["Game", "Steps", "Payoff (each seed)", "Seconds"]]
    rates = [["Game", "Steps a second"]]
    for game, lengths in STEPS.items():
        fill_cache(game)
        title = find_game(game).title
        runs = {f"{steps:,}": measure_command(out / str(steps) / game, game, ["--steps", steps]) for steps in lengths}
        longest = runs[f"{lengths[-1]:,}"]
        rates.append([title, f"{max(longest.steps_a_second):,.0f}"])
        if game == "tuxedo":
            runs["the whole preset"] = measure_command(out / "default" / game, game)
        for length, found in runs.items():
            times.append([title, length, found.describe_payoffs(), f"{min(found.seconds):.0f}"])
    return {"times": as_markdown(times), "rates": as_markdown(rates)}


def ablations(out: Path) -> str:
    rows = [["Change", "Payoff (95% interval)", "Seconds"]]
    for name, (settings, prelude) in ABLATIONS.items():
        flags = ["--steps", ABLATION_STEPS, "--set", "evaluations=1", "eval_deals=2", *settings.split()]
        found = measure_command(out / "ablation" / name, "tuxedo", flags, prelude)
        payoff = estimate_over_runs(found.payoffs)
        rows.append([name, str(payoff), f"{min(found.seconds):.0f} to {max(found.seconds):.0f}"])
    return as_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"), help="the folder for the runs")
    out = parser.parse_args().out
    blocks = training_times(out)
    blocks["ablations"] = ablations(out)
    blocks["machine"] = machine("numba", "torch", "sb3-contrib")
    write_results("learning.md", blocks)


if __name__ == "__main__":
    main()
