"""Editors and type checkers see modules such as `parlour_envs.gofish_v0`, through generated stubs."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

GOOD_CALLS = """\
import parlour_envs
from parlour_envs import snap_v0
from parlour_envs.tuxedo_v0 import env

parlour_envs.gofish_v0.env(num_players=2, ending="all_books", events=8).reset(seed=0)
snap_v0.parallel_env(clarity=[0.5, 1], memory=False).step({"player_0": 0})
env(deals=None, call_orange=True)
"""
BAD_CALLS = {
    "parlour_envs.gofish_v0.env(players=2)": "call-arg",
    "parlour_envs.gofish_v0.raw_env(ending='soon')": "arg-type",
    "parlour_envs.gofish_v0.parallel_env()": "attr-defined",
    "snap_v0.parallel_env(clarity=0.5)": "arg-type",
    "env(target='100')": "arg-type",
}


def test_the_stubs_are_current():
    files = runpy.run_path(str(ROOT / "scripts" / "write_stubs.py"))["generated_files"]()
    for path, content in files.items():
        assert path.read_text(encoding="utf-8") == content, "Run python scripts/write_stubs.py"
    assert set((ROOT / "parlour_envs").glob("*.pyi")) == {path for path in files if path.suffix == ".pyi"}


@pytest.mark.slow
def test_mypy_accepts_good_calls_and_reports_each_bad_one(tmp_path):
    script = tmp_path / "calls.py"
    script.write_text(GOOD_CALLS + "\n".join(BAD_CALLS) + "\n")
    command = [sys.executable, "-m", "mypy", str(script)]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)
    first_bad_line = len(GOOD_CALLS.splitlines()) + 1
    assert errors == [(str(line), code) for line, code in enumerate(BAD_CALLS.values(), first_bad_line)], report
