"""How long a first use takes with an empty cache, beside another install of Parlour, such as an earlier release."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from parlour_agents.formats.tables import as_markdown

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


def seconds(python: str, code: str) -> list[float]:
    """From starting Python to its exit: with an empty cache, and then with the one that this leaves."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            began, env = time.perf_counter(), os.environ | {"PARLOUR_CACHE_DIR": folder}
            subprocess.run([python, "-c", code], cwd=folder, env=env, check=True, stderr=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python of the other install")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, rows = parser.parse_args(), [["first use", "seconds", "peer", "ratio", "warm", "peer, warm"]]
    for what, code in (("step", FIRST_STEP), ("match", FIRST_MATCH)):
        for game in ("gofish", "tuxedo", "snap"):
            pythons, program = (sys.executable, arguments.peer), code.format(game=game)
            rounds = [
                [each for python in pythons for each in seconds(python, program)] for _ in range(arguments.rounds)
            ]
            cold, warm, peer_cold, peer_warm = map(statistics.median, zip(*rounds, strict=True))
            figures = (f"{cold:.1f}", f"{peer_cold:.1f}", f"{cold / peer_cold:.2f}", f"{warm:.1f}", f"{peer_warm:.1f}")
            rows.append([f"{game}, a {what}", *figures])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
