"""The manual's examples run and print what it shows, and its generated parts are current.

CONTRIBUTING.md explains the kinds of code block, and how PARLOUR_REWRITE=1 fills in the outputs.
"""

import collections
import dataclasses
import io
import json
import math
import os
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import parlour_agents.cli
import parlour_train
import parlour_train.cli
from parlour_agents.leaderboard import build, suites
from parlour_envs import registry

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
REWRITE = bool(os.environ.get("PARLOUR_REWRITE"))

BLOCK = re.compile(r'^```(?P<language>\w*)(?: title="(?P<file>[^"]+)")?\n(?P<text>.*?)^```', re.DOTALL | re.MULTILINE)
RUNNABLE = ("python", "sh", "toml")
NUMBER = re.compile(r"(?<![\w.])[+-]?\d+(?:[,.]\d+)*")
OMISSION = "..."  # This line of an output block stands for lines that the page leaves out.
# Which of these sentences a match prints depends on luck, so a small match may print another than the page shows.
VERDICTS = re.compile(
    r"(\S+ is better than \S+|Cannot yet tell \S+ and \S+ apart): the gap is # per game \(# to #\)\..*"
)
# Luck also decides which agents share a rank on a leaderboard, and which agent each gap is measured to.
SHARED_RANK = "#="
GAP_COLUMN = re.compile(r"(?<=# \(# to #\) #) [^#]+ by # \(# to #\)$")

SMALL_SETTINGS = {"n_envs": 32, "n_steps": 2, "batch_size": 64, "eval_deals": 4, "evaluations": 1}
SMALL_WARM_START = 2000
SMALL_DEALS = 4


def read(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    return list(BLOCK.finditer(read(page)))


def page_id(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def wording(text):
    """The text without its numbers, its verdicts and the spaces that line up its columns."""
    lines = []
    for line in text.splitlines():
        line = " ".join(NUMBER.sub("#", line).split())
        line = GAP_COLUMN.sub("", line.replace(SHARED_RANK, "#"))
        lines.append(VERDICTS.sub("(a verdict)", line))
    return " ".join(lines)


def lines_not_printed(shown, printed):
    printed_wording = wording(printed)
    return [line for line in shown.splitlines() if line != OMISSION and wording(line) not in printed_wording]


def shortened_like(shown, printed):
    """The printed text, with as many lines before and after an omission as the page shows."""
    shown_lines = shown.splitlines()
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    if OMISSION in shown_lines:
        before = shown_lines.index(OMISSION)
        after = len(shown_lines) - before - 1
        lines = [*lines[:before], OMISSION, *lines[len(lines) - after :]]
    return "\n".join(lines) + "\n"


def flag_value(words, flag):
    return words[words.index(flag) + 1] if flag in words else None


def small_steps(steps):
    """A square root keeps the order of the budgets, so a page still fails if it resumes a run with fewer steps."""
    return math.isqrt(int(steps))


def preset_of(game_name):
    path = ROOT / f"configs/{game_name}.toml"
    return tomllib.loads(read(path)) if path.is_file() else {}


def small_settings(game_name, given):
    """The settings that shrink a new run. A run that has a warm start keeps a short one."""
    full_size = {"steps": 2_000_000, "imitate": 0} | preset_of(game_name) | given
    imitate = 0 if given.get("init") else min(int(full_size["imitate"]), SMALL_WARM_START)
    return SMALL_SETTINGS | {"steps": small_steps(full_size["steps"]), "imitate": imitate}


def small_training_flags(words):
    steps = flag_value(words, "--steps")
    if "--resume" in words:
        return ["--steps", str(small_steps(steps))] if steps else []
    given = dict(word.split("=", 1) for word in words if "=" in word)
    if steps:
        given["steps"] = steps
    given["init"] = flag_value(words, "--init")
    settings = small_settings(flag_value(words, "--game"), given)
    flags = ["--workers", "1", "--steps", str(settings.pop("steps")), "--set"]
    return flags + [f"{name}={value}" for name, value in settings.items()]


def small_flags(words):
    """The flags that make a command quick. They go last, and so override the page's own."""
    if words[0] == "parlour-train":
        return small_training_flags(words)
    flags = {"match": f"--deals {SMALL_DEALS}", "leaderboard": "--workers 1", "watch": "--frames 3"}
    flags["replay"] = flags["watch"]
    return flags.get(words[1], "").split()


def shrink_python_calls(monkeypatch):
    train = parlour_train.train

    def small_train(game, **settings):
        return train(game, **(settings | small_settings(game, settings)))

    class SmallRun(parlour_train.Run):
        def __init__(self, folder, game, *, steps, **keywords):
            # A script chooses its own size of rollout, so its budget must leave room for several rollouts.
            steps = min(steps, 64 * small_steps(steps))
            super().__init__(folder, game, steps=steps, **(keywords | {"eval_deals": SMALL_DEALS, "evaluations": 1}))

    def small_suite(game):
        suite = suites.official_suite(game)
        return dataclasses.replace(suite, seeds=suite.seeds[:SMALL_DEALS], search_deals=2, search_cross_deals=2)

    monkeypatch.setattr(parlour_train, "train", small_train)
    monkeypatch.setattr(parlour_train, "Run", SmallRun)
    monkeypatch.setattr(build, "official_suite", small_suite)


class Reader:
    """Follows a page as a reader would, with one folder and one Python session."""

    def __init__(self, capsys):
        self.capsys = capsys
        self.variables = {"__name__": "__main__"}

    def run_python(self, code):
        """Run the code, and return what it printed."""
        exec(compile(code, "<the manual>", "exec"), self.variables)
        return self.capsys.readouterr().out

    def run_command(self, line):
        """Run the command, check that it succeeded and wrote its files, and return what it printed."""
        words = shlex.split(line, comments=True)
        sys.stdin = io.StringIO("quit\n")
        if words[0] == "python":
            sys.argv = words[1:]
            runpy.run_path(words[1], run_name="__main__")
            return self.capsys.readouterr().out

        if words[1] == "serve":
            words += ["--port", "0"]
        if not REWRITE:
            words += small_flags(words)
        program = {"parlour": parlour_agents.cli, "parlour-train": parlour_train.cli}[words[0]]
        exit_code = program.main(words[1:])
        printed, errors = self.capsys.readouterr()
        assert exit_code == 0, f"{line}\n{errors}"
        for path in filter(None, [flag_value(words, "--out"), flag_value(words, "--transcript")]):
            assert Path(path).exists(), f"{line} did not write {path}"
        return printed

    def follow(self, block):
        """Do what a block of code asks of the reader, and return what was printed."""
        language, file, text = block.groups()
        if file:
            Path(file).write_text(text, encoding="utf-8")
            return ""
        if language == "python":
            return self.run_python(text)
        if language == "sh":
            return "".join(self.run_command(line) for line in text.replace("\\\n", " ").splitlines())
        return self.read_toml(text)

    def read_toml(self, text):
        """A TOML block with no file name is an example of a format. Parlour must accept it if it is a suite."""
        path = Path("example.toml")
        path.write_text(text, encoding="utf-8")
        contents = tomllib.loads(text)
        if "panel" in contents:
            assert len(suites.read_suite(path).seeds) == contents["deals"]
        return ""


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys, model):
    """A reader in an empty folder. The only language model within reach is a mock, and no server starts."""
    folder = tmp_path / "reader"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "stdin", sys.stdin)
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: sockets[0].close())
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    if not REWRITE:
        shrink_python_calls(monkeypatch)
    yield Reader(capsys)
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)


PAGES_WITH_CODE = [page for page in PAGES if any(block["language"] in RUNNABLE for block in blocks_of(page))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=page_id)
def test_a_page_runs_in_order_and_prints_what_it_shows(page, reader):
    printed = []
    outputs = []  # each output block, with what the code before it printed
    for block in blocks_of(page):
        if block["language"] in RUNNABLE:
            printed.append(reader.follow(block))
        elif block["language"] == "output":
            outputs.append((block, printed[-1]))

    if REWRITE:
        text = read(page)
        for block, actual in reversed(outputs):
            text = text[: block.start("text")] + shortened_like(block["text"], actual) + text[block.end("text") :]
        page.write_text(text, encoding="utf-8")
    else:
        for block, actual in outputs:
            assert block["text"].strip(), "An output block is empty."
            assert lines_not_printed(block["text"], actual) == [], f"The real output was:\n{actual}"
    made_files = any(Path().iterdir())
    assert any(printed) or made_files, "The page's code neither printed anything nor wrote a file."


@pytest.mark.slow
def test_the_cells_of_the_notebook_run(reader):
    printed = ""
    for cell in json.loads(read(DOCS / "tutorial.ipynb"))["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and source.startswith("!"):
            printed += reader.run_command(source.removeprefix("!"))
        elif cell["cell_type"] == "code":
            printed += reader.run_python(source)
    assert Path("runs/first/agent.json").is_file()
    assert VERDICTS.search(NUMBER.sub("#", printed))


@pytest.mark.slow
@pytest.mark.skipif(REWRITE, reason="needs the small sizes")
def test_the_small_sizes_do_not_hide_a_resume_with_too_few_steps(reader):
    reader.run_command("parlour-train --game gofish --set imitate=0 --out run")
    with pytest.raises(AssertionError, match=r"error: .*steps"):
        reader.run_command("parlour-train --resume run --steps 4000000")


def test_outputs_may_differ_in_their_numbers_but_not_in_their_words():
    shown = "ppo-v1  +0.146  1,840 deals\n...\nplayer_0 wins\n"
    assert lines_not_printed(shown, "ppo-v1 -10.5 4 deals\nmore\nplayer_0 wins\n") == []
    assert lines_not_printed(shown, "ppo-v1 -10.5 4 games\nplayer_0 wins\n") == ["ppo-v1  +0.146  1,840 deals"]


def test_the_notebook_is_current():
    notebook_text = runpy.run_path(str(ROOT / "scripts/make_notebook.py"))["notebook_text"]
    assert read(DOCS / "tutorial.ipynb") == notebook_text(), "Run scripts/make_notebook.py."


@pytest.mark.parametrize("page", [page for page in PAGES if "<!-- generated:" in read(page)], ids=page_id)
def test_the_generated_tables_are_current(page):
    refreshed = runpy.run_path(str(ROOT / "scripts/update_docs.py"))["refreshed"]
    assert read(page) == refreshed(page), "Run scripts/update_docs.py."


def test_no_code_escapes_the_tests_under_an_unknown_language():
    for page in PAGES:
        blocks = blocks_of(page)
        assert 2 * len(blocks) == len(re.findall(r"^ *```", read(page), re.MULTILINE)), page
        assert {block["language"] for block in blocks} <= {*RUNNABLE, "output", "text", "json"}, page


def test_no_two_examples_write_to_the_same_place():
    """A reader may try every page in one folder, and a run is never overwritten."""
    places = collections.Counter()
    for page in PAGES:
        for block in blocks_of(page):
            places.update(re.findall(r'(?:--out |\bout="|Run\(")([\w./-]+)', block["text"]))
    assert "runs/first" in places
    assert [place for place, uses in places.items() if uses > 1] == []
