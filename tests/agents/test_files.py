"""Files and folders, as people really have them."""

import errno
import io
import json
import os
import re
import shutil
import stat
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import GAMES, run_parlour

import parlour_envs
from parlour_agents import load
from parlour_agents.evaluation.schedule import Entrant, Pairing
from parlour_agents.formats.documents import parse_value, read_toml
from parlour_agents.formats.shell import command_line
from parlour_agents.leaderboard.store import ResultStore
from parlour_agents.loading import baseline_name
from parlour_envs.utils.files import write_atomically

RELEASED = Path(__file__).parents[1] / "released"
MATCH = ("match", "--game", "gofish", "--deals", 2, "random", "heuristic")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_writing_respects_links_and_modes(parlour):
    target = Path("target.csv")
    target.touch(0o640)
    Path("soft.csv").symlink_to(target)
    assert parlour(*MATCH, "--csv", "soft.csv")[0] == 0
    assert (Path("soft.csv").is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o640)
    assert target.read_text().startswith("agent,run")
    Path("hard.md").hardlink_to(target)
    assert parlour(*MATCH, "--markdown", "hard.md")[0] == 0
    assert target.read_text().startswith("| agent")


def test_a_pipe_and_standard_output_are_written_to():
    os.mkfifo("pipe")
    writer = threading.Thread(target=write_atomically, args=("pipe", "words"))
    writer.start()
    assert (Path("pipe").read_text(), Path("pipe").is_fifo()) == ("words", True)
    script = "from parlour_envs.utils.files import write_atomically as w; print('a'); w('/dev/stdout', 'b'); print('c')"
    with Path("out").open("w") as file:
        run_parlour(["python", "-c", script], stdout=file)
    assert Path("out").read_text() == "a\nbc\n"


def test_a_full_disk_names_the_file_and_keeps_the_old_one(parlour, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("deals.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left on device: 'deals.csv'" in parlour(*MATCH, "--csv", "deals.csv")[2]
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"deals.csv": "old"}


@pytest.mark.parametrize("signed", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["released", "new"])
def test_a_damaged_block_is_played_again(parlour, signed):
    def board():
        out = parlour("leaderboard", "--suite", RELEASED / "suite.toml", "--results", "results", "--workers", 1)[1]
        timeless = re.sub(r'"seconds_a_move": [^,]*,', "", Path("site/results.json").read_text())
        return int(out.split("Played ")[1].split()[0]), json.loads(timeless)["games"]

    Path("results").mkdir() if signed else shutil.copytree(RELEASED / "results", "results")
    expected = board()[1]
    damage = [
        lambda block: block["payoffs"][0].__setitem__(0, -block["payoffs"][0][0] - 0.01 if signed else 90.0),
        lambda block: block["payoffs"][1].__setitem__(1, float("nan")),
        lambda block: block["wins"].pop(),
        lambda block: block.update(payoffs=[each for row in block["payoffs"] for each in row]),
        lambda block: block.update(seconds=-1),
        lambda block: block.pop("checksum" if signed else "wins"),
    ]
    for spoil, path in zip(damage, sorted(Path("results").rglob("*.json")), strict=False):
        spoil(block := json.loads(path.read_text()))
        path.write_text(json.dumps(block))
    assert board() == (len(damage), expected)


@pytest.mark.parametrize("name", GAMES)
def test_a_plausible_block_with_no_checksum_stays_good(name):
    game, store = parlour_envs.GAMES[name], ResultStore(Path("results"))
    agent, field = (Entrant.of(load(kind, game), kind) for kind in (baseline_name(game), "random"))
    block = Pairing(game, game.configure({"on_illegal": "raise"}), (agent, field), np.arange(20), 0)
    (scores, *_), _ = block.play()
    store.save(block, scores)
    (path,) = Path("results").rglob("*.json")
    signed = json.loads(path.read_text())
    path.write_text(json.dumps({key: signed[key] for key in ("format", "seconds", "decisions", "payoffs", "wins")}))
    assert np.array_equal(store.load(block).payoffs, scores.payoffs)


@pytest.mark.parametrize("form", ["{}=1", "[{}]", "x = {{ {} = 1 }}", 'x = """\n#"""\n{}=1'])
@pytest.mark.parametrize("part", ["a.", '"=" . ', "'\"'."])
def test_a_very_deep_key_is_refused_at_once(form, part):
    Path("deep.toml").write_text(form.format(part * 30_000 + "a"))
    tracemalloc.start()
    with pytest.raises(parlour_envs.InputError, match=r"deep\.toml is nested too deeply"):
        read_toml(Path("deep.toml"))
    assert isinstance(parse_value("{" + part * 30_000 + "a=1}"), str)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-16", "line 1 has the byte 0xff"), ("cp1252", "line 2 has the byte 0xe9")]
)
def test_a_file_in_another_encoding_is_refused_with_the_remedy(encoding, cause):
    Path("mine.toml").write_text('deals = 5\nname = "caf\u00e9"\n', encoding=encoding)
    with pytest.raises(parlour_envs.InputError, match=f"mine.toml is not UTF-8 text: {cause}. Save the file as UTF-8"):
        read_toml(Path("mine.toml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_is_read_with_or_without_a_byte_order_mark(encoding):
    Path("mine.toml").write_text('name = "caf\u00e9"\n', encoding=encoding, newline="\r\n")
    assert read_toml(Path("mine.toml")) == {"name": "caf\u00e9"}


def test_dots_in_strings_comments_and_numbers_are_not_keys():
    Path("fine.toml").write_text(f'# {"." * 99}\na = "{"../" * 99}"\nb = [{"0.5, " * 99}]\n')
    assert len(read_toml(Path("fine.toml"))["b"]) == 99


def test_a_folder_with_brackets_in_its_name_is_not_a_pattern(parlour):
    for run in ("runs [v2]/0", "runs [v2]/1"):
        load("ppo", "gofish").save(run)
    for pattern in ("runs [v2]/*", "runs [v2]/[01]", "runs*/*"):
        assert json.loads(parlour(*MATCH, "--json", pattern)[1])["agents"][2]["runs"] == ["runs [v2]/0", "runs [v2]/1"]


@pytest.mark.parametrize("agent", ["ppo", "A=ismcts:5", "guests:First", "mine", "runs/*"])
@pytest.mark.parametrize("flag", ["--csv", "--latex"])
def test_a_flag_never_swallows_an_agent(parlour, flag, agent):
    load("ppo", "gofish").save("mine")
    code, _, errors = parlour("match", "--game", "gofish", flag, agent, "random", "heuristic")
    assert (code, "looks like an agent" in errors, os.listdir()) == (2, True, ["mine"])  # noqa: PTH208


def test_what_is_printed_suits_windows(parlour, monkeypatch):
    assert "\r" not in parlour(*MATCH, "--csv")[1]
    monkeypatch.setattr("sys.platform", "win32")
    words = ["--resume", r"runs\a", "my runs\\", "a&b", 'x="y"']
    assert command_line(words) == r'--resume runs\a "my runs\\" "a&b" "x=""y"""'


QUICK_MATCH = ("match", "--game", "gofish", "--deals", 2, "λ0.9=random", "random")


def test_a_name_that_the_outputs_encoding_lacks_is_printed_as_its_code(parlour, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", output)
    assert parlour(*QUICK_MATCH, "--csv", "deals.csv")[0] == 0
    assert rb"\u03bb0.9" in output.buffer.getvalue()
    assert "λ0.9" in Path("deals.csv").read_text(encoding="utf-8")


def test_files_are_written_even_if_printing_fails(parlour, monkeypatch):
    class Full(io.StringIO):
        def write(self, text):
            raise OSError("The disk is full.")

    monkeypatch.setattr("sys.stdout", Full())
    code, _, errors = parlour(*QUICK_MATCH, "--csv", "deals.csv", "--latex", "table.tex")
    assert (code, "The disk is full." in errors) == (2, True)
    assert all("λ0.9" in Path(name).read_text(encoding="utf-8") for name in ("deals.csv", "table.tex"))


@pytest.mark.parametrize(("path", "cause"), [("file/out.png", "Not a directory"), ("folder.png", "Is a directory")])
@pytest.mark.parametrize("command", ["match --game gofish guests:Crashing random --csv", "curves missing --out"])
def test_an_unwritable_path_is_refused_before_the_work(parlour, command, path, cause):
    Path("file").touch()
    Path("folder.png").mkdir()
    assert parlour(*command.split(), path) == (2, "", f"parlour: error: Cannot write {path}: {cause}.\n")
