"""Time the first use of a game with an empty cache of compiled code, and then with a full cache.

It prints the table under "Compiling" in docs/results/speed.md.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from parlour_agents.formats.tables import as_markdown

GAMES = ("gofish", "tuxedo", "snap")
FIRST_STEP = """
import parlour_envs
env = parlour_envs.aec_env({game!r})
env.reset(seed=0)
env.step(env.last()[0]["action_mask"].argmax())
"""
FIRST_MATCH = """
import parlour_agents
parlour_agents.match({game!r}, ["ppo", "heuristic"], deals=2)
"""


def seconds_to_run(program: str, cache: str) -> float:
    """The time from starting Python to its exit."""
    variables = os.environ | {"PARLOUR_CACHE_DIR": cache}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], cwd=cache, env=variables, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def first_and_later(program: str, rounds: int) -> tuple[float, float]:
    """The median time with an empty cache, and the median time with the cache that the first run leaves."""
    first, later = [], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            first.append(seconds_to_run(program, cache))
            later.append(seconds_to_run(program, cache))
    return statistics.median(first), statistics.median(later)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how many times to run each program")
    rounds = parser.parse_args().rounds
    rows = [["Program", "Seconds, first time", "Seconds, afterwards"]]
    for task, program in (("step", FIRST_STEP), ("match", FIRST_MATCH)):
        for game in GAMES:
            first, later = first_and_later(program.format(game=game), rounds)
            rows.append([f"{game}, a {task}", f"{first:.1f}", f"{later:.1f}"])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
