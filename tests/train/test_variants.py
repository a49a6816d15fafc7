"""A variant keeps what its base has, and neither it nor a changed copy ever passes for the plain game."""

import dataclasses
import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest
from helpers import TINY, TINY_FLAGS, played

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.leaderboard.entries import load_competitors
from parlour_agents.leaderboard.rules_pages import rules_html
from parlour_agents.leaderboard.suites import official_suite
from parlour_agents.play.server import guide
from parlour_envs import InputError, core, registry
from parlour_envs.games.gofish import rules
from parlour_envs.games.gofish.observation import View
from parlour_envs.text.prompts import _rules
from parlour_train.cli import main
from parlour_train.runs.changed_games import fingerprints_played
from parlour_train.runs.config import load_config

pytestmark = pytest.mark.usefixtures("elsewhere")
GOFISH = parlour_envs.find_game("gofish")
GUIDE = Path(__file__).parents[2] / "docs/guides/variants.md"
QUICK = TINY | {"evaluations": 1, "exploitability": "never", "steps": 256, "quiet": True}


@pytest.fixture(scope="module")
def module_file(tmp_path_factory):
    """The guide's own variant, so that its rules are compiled once for these tests and for that page."""
    path = tmp_path_factory.mktemp("variant") / "oneask.py"
    path.write_text(re.search(r'title="oneask.py"\n(.*?)```', GUIDE.read_text(), re.DOTALL)[1])
    return path


@pytest.fixture(scope="module")
def one_ask(module_file):
    return runpy.run_path(str(module_file))["ONE_ASK"]


@pytest.fixture
def importable(module_file, monkeypatch):
    monkeypatch.syspath_prepend(module_file.parent)
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    yield "oneask:ONE_ASK"
    sys.modules.pop("oneask", None)


def test_a_variant_plays_its_own_rule(one_ask):
    def next_seats(game):
        games = parlour_envs.batch(game, 64, seed=0)
        before = games.reset()
        first_seats = before.seat.copy()
        after = games.step(before.action_mask.argmax(axis=-1))
        return set(((after.seat - first_seats) % 3).ravel())

    assert (next_seats(one_ask), next_seats(GOFISH)) == ({1}, {0, 1})


def test_a_replay_names_its_variant():
    variant = GOFISH.variant("oneask")
    replay = played(variant, 8).replay()
    assert parlour_envs.from_replay(replay, game=variant).game is variant
    with pytest.raises(InputError, match="for the game oneask_v0, not gofish_v0"):
        parlour_envs.from_replay(replay, game="gofish")


def test_inherited_words_come_with_the_house_rules(one_ask):
    twice = one_ask.variant("twice", apply=GOFISH.apply)
    for words in (_rules(twice, twice.options()), " ".join(guide(twice, {})["rules"]), rules_html(twice)):
        assert "book" in words
        assert "The turn passes after every ask." in words
        assert "changes the rules of Go Fish (oneask), in a way that is not described" in words
    retold = twice.variant("retold", briefing=lambda options: "Ask once.")
    assert [_rules(retold, retold.options())] == guide(retold, {})["rules"] == ["Ask once."]


def test_a_variant_keeps_as_much_of_the_preset_as_fits(one_ask):
    @dataclasses.dataclass(frozen=True)
    class SmallTables(GOFISH.options):
        num_players: int = core.player_count(2, 2, 3)

    preset = load_config(GOFISH, None, {}, {}).settings
    assert load_config(one_ask.variant("again"), None, {}, {}).settings == preset
    small = one_ask.variant("small", options=SmallTables, heuristic=None)
    fitted = load_config(small, None, {}, {}).settings
    assert (set(fitted.players), fitted.imitate, fitted.steps) == ({2, 3}, 0, preset.steps)
    assert load_config(one_ask, registry.file_of(GOFISH, "preset"), {}, {}).game is one_ask
    with pytest.warns(UserWarning, match="renamed copy of Go Fish, so it trains without that game's preset"):
        load_config(dataclasses.replace(GOFISH, name="renamed"), None, {}, {})


def test_the_agents_of_the_base_play_a_variant_under_its_rules(one_ask):
    loaded = parlour_agents.load("ppo", GOFISH)
    loaded.save("saved")
    for agent in ("ppo", "saved", loaded):
        for game in (one_ask, one_ask.variant("again")):
            moved = parlour_agents.load(agent, game)
            assert (moved.game, moved.version) == (game, loaded.version)
    assert loaded.game is GOFISH
    assert parlour_agents.load("search", one_ask).version == parlour_agents.load("search", GOFISH).version
    (competitor,) = load_competitors("*", ["saved", "saved"], [one_ask], None)
    assert competitor.game is one_ask
    with pytest.raises(InputError, match="Make it again for the changed game"):
        parlour_agents.load(parlour_agents.load("best:random", GOFISH), one_ask)


def test_they_are_refused_if_the_observation_or_the_actions_differ():
    loaded = parlour_agents.load("ppo", GOFISH)
    loaded.save("saved")
    wider = core.Layout(View, GOFISH.layout.axes | {"ending": 4})
    for changes in ({"layout": wider}, {"actions": 53}):
        for agent in ("ppo", "saved", loaded):
            with pytest.raises(InputError, match="observations or actions"):
                parlour_agents.load(agent, GOFISH.variant("other", **changes))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("GoFish", {}, "needs a name of its own"),
        (None, {}, "needs a name"),
        ("mine", {"aply": print}, "Did you mean 'apply'"),
        ("mine", {"preset": None}, "has its base's preset"),
        ("mine", {"table": type("Table", (GOFISH.table,), {})}, "give resample too"),
    ],
)
def test_a_bad_variant_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        GOFISH.variant(name, **changes)


def test_a_misspelled_step_of_the_base_game_is_named():
    def start(table):
        rules.find_askr(table)

    with pytest.raises(InputError, match=r"no attribute 'find_askr' \(File .*test_variants"):
        parlour_envs.batch(GOFISH.variant("typo", start=start), 1).reset()


def test_a_run_records_its_variant_and_its_command_trains_that_variant(importable):
    flags = ["--game", importable, "--init", "ppo", "--steps", "256", *TINY_FLAGS, "exploitability=never"]
    assert main([*flags, "--out", "run"]) == 0
    agent = parlour_agents.load("run", importable)
    training = agent.about["training"]
    assert (training["config"]["game"], training["rules"]["variant_of"]) == ("oneask_v0", ["gofish_v0"])
    assert main([*shlex.split(training["command"])[1:], "--out", "again"]) == 0
    assert parlour_agents.load("again", importable).version == agent.version
    with pytest.raises(InputError, match="trained for the game oneask_v0, not gofish_v0"):
        parlour_agents.load("run", "gofish")
    with pytest.raises(InputError, match="for the game oneask_v0, not gofish_v0"):
        parlour_train.resume("run", game="gofish")
    with pytest.raises(InputError, match=r"Go Fish \(oneask\) is not in the track"):
        parlour_train.train(importable, track="features-v1")


def test_a_run_lists_the_rules_that_it_played(one_ask):
    first = fingerprints_played(one_ask, [])
    assert fingerprints_played(one_ask, first) == first
    with pytest.warns(UserWarning, match="have changed since this run was saved"):
        both = fingerprints_played(dataclasses.replace(one_ask, apply=GOFISH.apply), first)
    assert len(set(both)) == 2


def test_a_changed_copy_never_passes_for_the_plain_game(one_ask):
    copy = dataclasses.replace(GOFISH, apply=one_ask.apply)
    result = parlour_train.train(copy, out="run", init="ppo", **QUICK)
    assert result.agent.about["training"]["command"].startswith("# No command repeats this run")
    assert "game=your_game" in result.report
    assert parlour_agents.load("run", copy).version == result.agent.version
    parlour_agents.load("ppo", copy).save("saved")

    stored = json.loads(Path("run/best/agent.json").read_text())
    assert stored.pop("variant")
    Path("run/best/agent.json").write_text(json.dumps(stored | {"format": 5}))  # as an earlier release wrote it
    for agent in ("run", "run/best", "saved", result.agent):
        with pytest.raises(InputError, match="changed copy of gofish_v0"):
            parlour_agents.load(agent, "gofish")
    with pytest.raises(InputError, match="changed copy of gofish_v0"):
        parlour_train.resume("run")
    with pytest.raises(InputError, match="changed copy of Go Fish would pass for that game"):
        official_suite(copy)


def test_what_the_plain_game_stored_is_not_carried_on_by_a_changed_copy(one_ask):
    copy = dataclasses.replace(GOFISH, apply=one_ask.apply)
    Path("run").mkdir()
    Path("run/config.toml").write_text(load_config(GOFISH, None, {}, {}).as_toml())
    with pytest.raises(InputError, match="for gofish_v0 itself"):
        parlour_train.resume("run", game=copy)
    with pytest.raises(InputError, match="for gofish_v0 itself"):
        parlour_envs.from_replay(played(GOFISH, 1).replay(), game=copy)


def test_a_variant_of_a_variant_reaches_another_process(one_ask):
    code = (
        "import pickle, sys, parlour_envs; game = pickle.load(sys.stdin.buffer);"
        "print(*(each.id for each in game.lineage), game.base.base is parlour_envs.find_game('gofish'))"
    )
    content = cloudpickle.dumps(one_ask.variant("again"))
    printed = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True, check=True).stdout
    assert printed.split() == [b"again_v0", b"oneask_v0", b"gofish_v0", b"True"]
