"""`parlour curves`: draw learning curves."""

import argparse
from pathlib import Path
from typing import Any

from parlour_agents.cli.flags import add_command, add_unfinished_flag
from parlour_agents.cli.shared import check_writable
from parlour_agents.evaluation.run_folders import count_unfinished, runs_of
from parlour_agents.loading import is_pattern, split_label
from parlour_envs.errors import InputError
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import expand_home, write_atomically


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "curves",
        run,
        "Draw the learning curves of training runs.",
        "A method is a group of runs that differ only in their seeds. Its curve is the mean of those runs, and the "
        "shaded band is a 95% confidence interval. The band allows for the luck of the evaluation games, and for the "
        "spread between the runs if there are several.",
        examples=["runs/mine", "A='runs/a/*' B='runs/b/*' --out curves.png"],
    )
    add = parser.add_argument
    add(
        "agents",
        nargs="+",
        metavar="[NAME=]RUNS",
        help="The folder of one run, or a pattern such as 'runs/a/*' for a method. NAME= labels the curve.",
    )
    add(
        "--out",
        type=Path,
        default=Path("curves.pdf"),
        metavar="FILE",
        help="The .pdf, .svg or .png file to write (default: curves.pdf).",
    )
    add(
        "--x",
        type=str.lower,
        choices=("steps", "seconds"),
        default="steps",
        help="The horizontal axis: the learner's decisions, or the time spent training (default: steps).",
    )
    add(
        "--y",
        type=str.lower,
        choices=("payoff", "wins", "exploitability"),
        default="payoff",
        help="The vertical axis: the mean payoff, the win rate, or in a small game the exploitability "
        "(default: payoff).",
    )
    add(
        "--against",
        metavar="NAME",
        help="Show the results against random or against heuristic (default: heuristic, if the game has one).",
    )
    add_unfinished_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    require("site", "A chart", "scipy", "matplotlib")
    from parlour_agents.evaluation.curves import KINDS, curves_figure, read_history

    kind = arguments.out.suffix.lower()
    if kind not in KINDS:
        raise InputError(f"--out must end in one of {', '.join(KINDS)}, but {arguments.out} does not.")
    check_writable(arguments.out)
    folders: dict[str, list[str | Path]] = {}
    for label, spec in map(split_label, arguments.agents):
        folders.setdefault(label or spec, []).append(spec if is_pattern(spec) else expand_home(spec))
    methods = {}
    unfinished = []
    for name, specs in folders.items():
        runs = runs_of(specs, arguments.include_unfinished)
        unfinished += runs.unfinished
        counts = ["1 run" if len(runs) == 1 else f"{len(runs)} runs", *count_unfinished(runs.unfinished)]
        methods[f"{name} ({', '.join(counts)})"] = [read_history(Path(run)) for run in runs]
    figure = curves_figure(methods, arguments.x, arguments.y, arguments.against, kind)
    write_atomically(arguments.out, figure, keep_links=True)
    for run in unfinished:
        print(run)
    print(f"Wrote {arguments.out}")
    return 0
