"""The docs' code runs, and their tables are those of the code."""

import dataclasses
import io
import re
import runpy
import shlex
from pathlib import Path

import pytest

import parlour_agents.cli
import parlour_train.cli
from parlour_agents.leaderboard import build, suites
from parlour_envs import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Commands run as they are written, but briefly.
BRIEFLY = {
    "parlour-train": "--steps 256 --workers 1 --set n_envs=64 n_steps=4 batch_size=128 eval_deals=2 evaluations=1",
    "parlour-train --resume": "--steps 512",
    "parlour match": "--deals 2",
    "parlour leaderboard": "--workers 1",
    "parlour watch": "--frames 3",
}
pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def small_suite(game):
    suite = suites.official_suite(game)
    return dataclasses.replace(suite, seeds=suite.seeds[:2], search_deals=2, search_cross_deals=2)


def run_command(line):
    words = shlex.split(line, comments=True)
    program, *words = words + (BRIEFLY.get(" ".join(words[:2])) or BRIEFLY.get(words[0], "")).split()
    assert {"parlour": parlour_agents.cli, "parlour-train": parlour_train.cli}[program].main(words) == 0


@pytest.mark.slow
def test_the_code_blocks_run(page, tmp_path, monkeypatch):
    """Blocks marked `text` install things or rewrite the docs, so they are left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("quit\n"))
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: sockets[0].close())
    monkeypatch.setattr(build, "official_suite", small_suite)
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    names = {"__name__": "__main__"}
    for language, code in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    ):
        assert language in ("python", "sh", "toml", "text")
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "sh":
            for line in code.replace("parlour serve", "parlour serve --port 0").splitlines():
                run_command(line)
        elif language == "toml":
            Path("suite.toml").write_text(code)
            assert len(suites.read_suite(Path("suite.toml")).seeds)


def test_generated_tables_are_current(page):
    refreshed = runpy.run_path(str(ROOT / "scripts/update_docs.py"))["refreshed"]
    assert page.read_text(encoding="utf-8") == refreshed(page), "run scripts/update_docs.py"
