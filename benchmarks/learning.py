"""Time whole training commands beside release 0.1.0's, and write the tables at the end of docs/training.md.

Run nothing else meanwhile. It takes about two hours, and if it is stopped it carries on from the runs in --out.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from runs import Run, train, warm
from timing import machine, write_results

from parlour_agents import load
from parlour_agents.evaluation.statistics import Estimate, student_margin
from parlour_agents.formats.tables import as_markdown
from parlour_envs import find_game
from parlour_train.runs.config import load_config
from parlour_train.runs.progress import measure

SEEDS = range(3)


class Trial(NamedTuple):
    ladder: tuple[int, ...]  # the steps to try, until a run is as strong as the release's
    deals: int
    target: int  # times as quick


TRIALS = {
    "tuxedo": Trial((3_000_000, 4_500_000), 4000, 5),
    "gofish": Trial((2_000_000, 3_000_000, 4_000_000), 40_000, 3),
    "diamondclub": Trial((3_000_000, 4_500_000), 20_000, 3),
    "donkey": Trial((2_000_000, 4_000_000), 1500, 3),
}
STEPS_TARGETS = {"tuxedo": 5, "gofish": 5}
DEFAULT_PAYOFF, DEFAULT_SHARE = 0.24, 2 / 3  # the target for Tuxedo's default command
ABLATED_STEPS = 1_000_000
# SB3's own update is the one that can stop early, so a limit that is never met brings it back.
TORCH_UPDATE = "from parlour_train.learners.ppo import PPO; PPO.target_kl = property(lambda _: 1e9, lambda *_: None)"
ABLATIONS: dict[str, tuple[str, str]] = {
    "nothing": ("", ""),
    "one seat learns, against past selves": ("past_share=1", ""),
    "the release's larger rollouts, in two epochs": ("n_envs=2048 n_steps=8 batch_size=1024 n_epochs=2", ""),
    "GAE lambda 0.95": ("gae_lambda=0.95", ""),
    "one thread": ("threads=1", ""),
    "torch makes the updates": ("", TORCH_UPDATE),
    "a plain network, in torch": ("policy=mlp", ""),
}


class Method(NamedTuple):
    """One command, from each seed."""

    runs: Sequence[Run]
    payoffs: Any

    @property
    def seconds(self) -> float:
        return min(run.seconds for run in self.runs)

    @property
    def rate(self) -> float:
        return max(run.rate for run in self.runs)

    @property
    def payoff(self) -> float:
        return statistics.fmean(self.payoffs)

    def by_seed(self) -> str:
        return f"{self.payoff:+.3f} ({', '.join(f'{each:+.3f}' for each in self.payoffs)})"


def payoff(run: Run, game: str) -> float:
    kept = run.folder / "payoff.json"
    if not kept.exists():
        rules, rival = load_config(game, None, {}, {}).trial_rules, {"it": [(load("heuristic", game), 1.0)]}
        found = measure(load(run.folder, game), rival, rules, TRIALS[game].deals, "benchmark")
        kept.write_text(json.dumps(found["payoff_it"]))
    return json.loads(kept.read_text())


def method(python: str, root: Path, game: str, flags: Sequence[object] = (), prelude: str = "") -> Method:
    runs = [train(python, root / f"seed-{seed}", ["--game", game, "--seed", seed, *flags], prelude) for seed in SEEDS]
    made = Method(runs, np.array([payoff(run, game) for run in runs]))
    print(f"{root}: {made.seconds:.0f} s, {made.by_seed()}", file=sys.stderr)
    return made


def climb(out: Path, game: str, released: Method) -> Iterator[tuple[int, Method]]:
    """Each run on the ladder, up to the first that matches the release."""
    for steps in TRIALS[game].ladder:
        ours = method(sys.executable, out / f"{steps}" / game, game, ["--steps", steps])
        yield steps, ours
        if ours.payoff >= released.payoff:
            break


def goal(text: str, met: bool) -> str:
    return text + " (missed)" * (not met)


def comparison(out: Path, release: str) -> str:
    times = [["game", "run", "payoff", "seconds", "times as quick", "target"]]
    rates = [["game", "release: steps a second", "now", "ratio", "target"]]
    for game, trial in TRIALS.items():
        warm(sys.executable, game)
        if not (out / "released" / game).exists():
            warm(release, game)
        old, title = method(release, out / "released" / game, game), find_game(game).title
        times.append([title, "the release", old.by_seed(), f"{old.seconds:.0f}", "", ""])
        for steps, new in climb(out, game, old):
            gain = old.seconds / new.seconds
            times.append(["", f"{steps:,} steps", new.by_seed(), f"{new.seconds:.0f}", f"{gain:.1f}", ""])
        times[-1][-1] = goal(f"{trial.target}", gain >= trial.target and new.payoff >= old.payoff)
        wanted, ratio = STEPS_TARGETS.get(game), new.rate / old.rate
        rates.append([title, f"{old.rate:,.0f}", f"{new.rate:,.0f}", f"{ratio:.1f}"])
        rates[-1].append(goal(f"{wanted}", ratio >= wanted) if wanted else "")
    old, new = (
        method(python, out / name / "tuxedo", "tuxedo")
        for python, name in ((release, "released"), (sys.executable, "default"))
    )
    share = new.seconds / old.seconds
    met = new.payoff >= DEFAULT_PAYOFF and share <= DEFAULT_SHARE
    return f"""{as_markdown(times)}
{as_markdown(rates)}
Tuxedo's default command reaches {new.by_seed()} in {new.seconds:.0f} s, which is {share:.2f} of the release's time.
The target is {goal(f"{DEFAULT_PAYOFF:+} in {DEFAULT_SHARE:.2f}", met)}.
"""


def ablation(out: Path) -> str:
    def with_interval(values: Any) -> Estimate:
        mean, margin = float(values.mean()), float(student_margin(values))
        return Estimate(mean, mean - margin, mean + margin)

    rows = [["changed", "payoff (95% interval over seeds)", "seconds (range)"]]
    for name, (settings, prelude) in ABLATIONS.items():
        flags = ["--steps", ABLATED_STEPS, "--set", "evaluations=1", "eval_deals=2", *settings.split()]
        made = method(sys.executable, out / "ablation" / name, "tuxedo", flags, prelude)
        slowest = max(run.seconds for run in made.runs)
        rows.append([name, str(with_interval(made.payoffs)), f"{made.seconds:.0f} to {slowest:.0f}"])
    return f"""### What each part is worth

Each row is {ABLATED_STEPS:,} steps of Tuxedo, with one thing changed and no measurements along the way.

{as_markdown(rows)}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the Python of an environment that holds release 0.1.0 with its train extra")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"), help="where the runs are kept")
    arguments = parser.parse_args()
    parts = [machine("numba", "torch", "sb3-contrib") + "\n", comparison(arguments.out, arguments.release)]
    write_results("training.md", __file__, "\n".join([*parts, ablation(arguments.out)]))


if __name__ == "__main__":
    main()
