"""A user's own game gets all that ours do."""

import copy
import dataclasses
import importlib
import io
import json
import pickle
import re
import shlex
import sys

import gymnasium
import numpy as np
import pettingzoo
import pytest
from helpers import TINY, TINY_FLAGS, played, run_parlour
from starlette.testclient import TestClient
from toys import PENNIES, SWAP, WITH_RESAMPLE, edited, notebook

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.leaderboard.build import build_leaderboard
from parlour_agents.play.lobby import Lobby
from parlour_agents.play.server import make_app
from parlour_envs import InputError, core, registry
from parlour_envs.games.gofish import GOFISH
from parlour_train.cli import main as train

IMPORTS = ("import numpy as np", "from dataclasses import dataclass")
LOW_WINS = ("SIGN = 1", "SIGN = -1")


@pytest.fixture(autouse=True)
def own_registry(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


def payoffs(game):
    games = parlour_envs.batch(game, 50, seed=0)
    games.reset()
    return games.standing()[:, 0]


def test_versions_stand_side_by_side():
    first = parlour_envs.register(notebook().GAME)
    second = parlour_envs.register(dataclasses.replace(notebook(SWAP, LOW_WINS).GAME, version=1))
    assert [parlour_envs.find_game(name) for name in ("Swap", "swap_v0", "parlour/swap-v1")] == [first, first, second]
    assert (parlour_envs.GAMES["swap"], parlour_envs.GAMES["swap_v1"]) == (first, second)
    assert importlib.import_module("parlour_envs.swap_v1").env().game is second
    assert pettingzoo.make("aec", "parlour/swap-v1").game is second
    assert gymnasium.make("parlour/swap-v0").unwrapped.table.game is first


@pytest.mark.parametrize(
    ("name", "message"),
    [("gofish", "Parlour's own"), ("Go_Fish", "Parlour's own"), ("../up", "letters"), ("swap_v2", "no version")],
)
def test_a_name_that_would_mislead_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        parlour_envs.register(dataclasses.replace(notebook().GAME, name=name))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": 60}, "ROWS to be 2, not 1"),
        ({"row": 13}, "ROWS to be 4, not 1"),
        ({"actions": 40}, "row must be at most"),
        ({"actions": 100, "row": 100}, "at most 63"),
        ({"simultaneous": True}, "ROWS must be 5"),
        ({"options": type("Bare", (core.BaseOptions,), {"num_players": core.player_count(3, 2, 4)})}, "@dataclass"),
        ({"table": core.BaseTable}, "SEATS must be from 5"),
        ({"table": dict}, "table must be a subclass of `BaseTable`"),
        ({"options": core.BaseOptions()}, "options must be a subclass of `BaseOptions`"),
        ({"layout": {"card": 52}}, "layout must be made with"),
    ],
)
def test_parts_that_disagree_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(GOFISH, **changes)


@pytest.mark.parametrize("method", ["check", "__post_init__"])
def test_a_value_error_from_an_options_class_is_the_users_mistake(method):
    checks = f"    def {method}(self):\n        if self.max_cycles:\n            raise ValueError('Swap has no limit.')"
    game = notebook(
        SWAP, ("class Options", "@dataclass(frozen=True)\nclass Options"), ("    pass", checks), IMPORTS
    ).GAME
    assert game.configure({}).max_cycles is None
    with pytest.raises(InputError, match="Swap has no limit"):
        parlour_envs.make(game, max_cycles=5)


def test_a_start_that_shuffles_its_own_stock_gets_a_seeded_generator():
    assert len({str(played(notebook().GAME, 0, seed).position()) for seed in range(12)}) > 6


def test_two_games_that_differ_only_in_start_keep_their_own_rules():
    cell = notebook()
    cell.rerun("def fixed(table):\n    table.hands[0], table.hands[1] = 2, 1")
    other = dataclasses.replace(cell.GAME, start=cell.names["fixed"])
    assert (set(payoffs(cell.GAME)), set(payoffs(other))) == ({-1, 1}, {1})


def test_a_changed_copy_of_our_game_plays_its_own_rules_and_never_passes_for_ours():
    def mine(table, payoffs):
        payoffs[0], payoffs[1], payoffs[2] = 1, -1, 0

    variant = dataclasses.replace(GOFISH, standing=mine)
    assert set(payoffs(variant)) == {1} != set(payoffs(GOFISH))
    env = played(variant, 3)
    assert env.resample(0, seed=1).game is pickle.loads(pickle.dumps(env)).game is variant
    with pytest.raises(InputError, match="changed copy"):
        parlour_envs.from_replay(env.replay())
    assert parlour_envs.from_replay(env.replay(), game=variant).position() == env.position()


@pytest.mark.parametrize("cell", ["SIGN = -1", "@core.rule\ndef worth(hand):\n    return -core.lowest(hand)"])
def test_a_game_made_again_takes_a_changed_constant_or_helper(cell):
    cells = notebook()
    before = payoffs(cells.GAME)
    cells.rerun(cell)
    assert np.array_equal(payoffs(dataclasses.replace(cells.GAME)), -before)
    assert np.array_equal(payoffs(cells.GAME), before)


def test_stored_results_follow_the_rules(tmp_path):
    def blocks_played(*changes):
        parlour_envs.register(notebook(SWAP, *changes).GAME)
        return build_leaderboard(tmp_path, ["swap"])[1]

    limit = ("    pass", "    def step_limit(self):\n        return 1")
    assert [blocks_played(), blocks_played(), blocks_played(LOW_WINS), blocks_played(limit)] == [2, 0, 2, 2]


@pytest.mark.slow
def test_a_notebooks_game_and_agent_are_matched_on_workers():
    cells = notebook(SWAP, WITH_RESAMPLE)
    cells.rerun("class Shrewd:\n    def act(self, seen, masks, rng):\n        return seen[:, :3].any(axis=1) * 1")
    agents = [cells.names["Shrewd"](), "random", "ismcts:8"]
    here, spread = (parlour_agents.match(cells.GAME, agents, deals=50, workers=workers) for workers in (1, 2))
    assert (here.payoffs, here.faults) == (spread.payoffs, [])
    cells.rerun("SIGN = -1")
    with pytest.raises(InputError, match="rules of Swap have changed"):
        parlour_agents.match(cells.GAME, agents, deals=50, workers=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda game: parlour_agents.load("heuristic", game), "no heuristic"),
        (lambda game: parlour_agents.load("ismcts", game), "`resample`"),
        (lambda game: parlour_agents.load("ppo", game), "Train one"),
        (lambda game: played(game, 0).resample(0), "`resample`"),
        (lambda game: parlour_train.train(game, imitate=10), "imitate=0"),
    ],
)
def test_what_needs_a_missing_part_says_so(call, message):
    with pytest.raises(InputError, match=message):
        call(notebook().GAME)


def test_the_plain_scene_shows_a_seat_its_own_observation_alone():
    env = played(notebook(SWAP, WITH_RESAMPLE).GAME, 0, render_mode="ansi")
    assert (env.render(0).count("your card"), env.render().count("your card")) == (1, 2)
    assert {env.resample(0, seed=seed).render(0) for seed in range(5)} == {env.render(0)}


def test_a_network_reads_every_field_and_learns_from_a_card(tmp_path):
    game, settings = notebook().GAME, {"n_envs": 256, "n_steps": 2, "batch_size": 128, "evaluations": 1}
    result = parlour_train.train(game, steps=10_000, opponents="random", out="run", quiet=True, **settings)
    assert (list(result.payoffs), result.payoffs["random"].low > 0.1) == (["random"], True)
    with pytest.raises(InputError, match="Unknown game 'swap_v0'"):
        parlour_train.resume("run")
    assert parlour_train.resume("run", game, quiet=True, steps=11_000).agent.about["training"]["steps"] > 11_000


def test_a_new_slap_jack_agent_sees_its_glimpses_and_the_shipped_one_is_wired_as_it_was():
    parlour_train.train("slapjack", steps=256, out="run", quiet=True, options={"max_cycles": 50}, **TINY)
    seen = played("slapjack", 0).observe(0)
    rows, masks = np.tile(seen["observation"], (2, 1)), np.tile(seen["action_mask"], (2, 1))
    rows[1, :13] = np.roll(rows[0, :13], 1)
    new, shipped = (parlour_agents.load(name, "slapjack").probabilities(rows, masks) for name in ("run", "ppo-v0"))
    assert (np.array_equal(*new), np.array_equal(*shipped)) == (False, True)


@pytest.mark.slow
def test_an_observation_may_be_longer_than_any_layer():
    game = notebook(SWAP, ('{"card": 6}', '{"card": 3000}')).GAME
    assert (
        parlour_train.train(game, steps=256, out="run", quiet=True, **TINY).agent.weights["table_in"].shape[0] == 3001
    )


@pytest.mark.parametrize("source", [SWAP, PENNIES], ids=["swap", "pennies"])
def test_every_command_takes_module_and_attribute(source, parlour, tmp_path, monkeypatch, capsys):
    module = f"own_{len(source)}"
    (tmp_path / f"{module}.py").write_text(source)
    game = ["--game", f"{module}:GAME"]
    assert train([*game, "--steps", "256", "--out", "run", *TINY_FLAGS]) == 0
    assert f"game='{module}:GAME'" in capsys.readouterr().out
    assert train([*game, "--resume", "run", "--steps", "512"]) == 0
    monkeypatch.setattr("sys.stdin", io.StringIO("hint\n1\n"))
    assert "Your payoff" in parlour("play", *game)[1]
    for words in ("compile", "match run random --option reward=score num_players=2", "watch --out game.json run"):
        assert parlour(*words.split()[:1], *game, *words.split()[1:])[0] == 0
    assert "Game over" in parlour("replay", "game.json", *game)[1]
    assert parlour("leaderboard", *game, "--agent", "run", "--workers", 1)[0] == 0
    command = re.search("<pre>(.*)</pre>", (tmp_path / "site/index.html").read_text())[1]
    assert shlex.split(command)[4:6] == game
    client = TestClient(make_app(Lobby(["run"], game[1:])), base_url="http://127.0.0.1")
    (offered,) = client.get("/api/catalogue").json()
    assert offered["agents"] == ["random", "run"]
    assert "no page of rules" in client.get(f"/api/rules/{offered['name']}").json()
    table = client.post("/api/tables", json={"game": offered["name"], "seed": 0}).json()
    table = client.post(f"/api/games/{table['id']}/play", json={"turn": table["turn"]}).json()
    assert len(table["menu"]["choices"]) == 2


def test_no_file_or_request_can_import_a_module(parlour, tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    sys.path.append(str(tmp_path))
    parlour_train.train("oldmaid", steps=256, out="run", quiet=True, **TINY)
    card, config = json.loads((tmp_path / "run/agent.json").read_text()), (tmp_path / "run/config.toml").read_text()
    (tmp_path / "run/agent.json").write_text(json.dumps(card | {"game": "trap:X"}))
    (tmp_path / "game.json").write_text(json.dumps(copy.deepcopy(played("gofish", 0).replay()) | {"game": "trap:X"}))
    (tmp_path / "suite.toml").write_text('game = "trap:X"')
    assert [parlour(*words.split())[0] for words in ("replay game.json", "leaderboard --suite suite.toml")] == [2, 2]
    with pytest.raises(InputError, match="Unknown game"):
        parlour_agents.load("run")
    (tmp_path / "run/checkpoint/state.safetensors").unlink()
    for old in ('"oldmaid_v0"', '"self"'):
        (tmp_path / "run/config.toml").write_text(edited(config, (old, '"trap:X"')))
        assert train(["--resume", "run"]) == 2
    client = TestClient(make_app(Lobby(games=["oldmaid"])), base_url="http://127.0.0.1")
    assert client.post("/api/tables", json={"game": "trap:X"}).status_code == 400
    assert client.get("/api/rules/trap:X").status_code == 400
    assert not (tmp_path / "sprung").exists()


def test_an_installed_game_is_found_and_a_broken_one_harms_nothing(tmp_path):
    (tmp_path / "plugged.py").write_text("import parlour_envs\nlist(parlour_envs.GAMES)\n" + SWAP)
    (info := tmp_path / "plugged-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugged\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[parlour.games]\nswap = plugged:GAME\ngone = not_there:GAME\n")
    lazily = """
import sys, gymnasium, parlour_envs
parlour_envs.make("gofish")
assert "plugged" not in sys.modules
print(gymnasium.make("parlour/swap-v0").unwrapped.table.game, parlour_envs.swap_v0.env().game)
"""
    done = run_parlour(["python", "-c", lazily], cwd=tmp_path)
    assert (done.stdout, "not_there:GAME cannot be loaded" in done.stderr) == ("<Game swap_v0> <Game swap_v0>\n", True)
    itself_first = "import plugged, parlour_envs; assert parlour_envs.find_game('swap') is plugged.GAME"
    assert run_parlour(["python", "-c", itself_first], cwd=tmp_path).returncode == 0
