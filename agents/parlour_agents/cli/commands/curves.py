"""`parlour curves`: draw learning curves."""

import argparse
from pathlib import Path
from typing import Any

from parlour_agents.cli.flags import add_command
from parlour_agents.evaluation.run_folders import runs_of
from parlour_agents.loading import split_label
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
        "shaded band is a 95% confidence interval. With a single run, the band shows only the uncertainty from the "
        "evaluation games.",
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


def run(arguments: argparse.Namespace) -> int:
    require("site", "A chart", "scipy", "matplotlib")
    from parlour_agents.evaluation.curves import KINDS, curves_figure, read_history

    kind = arguments.out.suffix.lower()
    if kind not in KINDS:
        raise InputError(f"--out must end in one of {', '.join(KINDS)}, but {arguments.out} does not.")
    methods: dict[str, list[Any]] = {}
    for label, spec in map(split_label, arguments.agents):
        histories = [read_history(expand_home(run)) for run in runs_of(spec)]
        methods.setdefault(label or spec, []).extend(histories)
    figure = curves_figure(methods, arguments.x, arguments.y, arguments.against, kind)
    write_atomically(arguments.out, figure, keep_links=True)
    print(f"Wrote {arguments.out}")
    return 0
