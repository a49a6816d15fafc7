"""Other libraries get what they expect."""

import mimetypes
import pickle
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
from guests import Cheating, First
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize
from starlette.testclient import TestClient

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.play.lobby import Lobby
from parlour_agents.play.server import make_app


@pytest.fixture(scope="module")
def normalised():
    env = VecNormalize(parlour_train.vec_env("gofish", num_envs=32, seed=0))
    return MaskablePPO("MlpPolicy", env, n_steps=32, n_epochs=1, batch_size=256, seed=0).learn(1024), env


class Greedy:
    def gumbel(self, size):
        return np.zeros(size)


def test_from_sb3_plays_as_the_model_does_under_its_normaliser(normalised, tmp_path):
    model, env = normalised
    step = parlour_envs.batch("gofish", 200, seed=0).reset()
    seen, masks = step.observation[:, 0], step.action_mask[:, 0]
    expected = model.predict(env.normalize_obs(seen), action_masks=masks, deterministic=True)[0]
    model.save(tmp_path / "model.zip")
    loaded = MaskablePPO.load(tmp_path / "model.zip")
    with pytest.raises(parlour_envs.InputError, match="normalizer="):
        parlour_agents.from_sb3(loaded, "gofish")
    given = parlour_agents.from_sb3(loaded, "gofish", normalizer=env)
    for agent in (parlour_agents.from_sb3(model, "gofish"), given, pickle.loads(cloudpickle.dumps(given))):
        assert np.array_equal(agent.act(seen, masks, Greedy()), expected)


def test_from_sb3_acts_out_of_training_mode_and_puts_it_back(normalised):
    policy, modes = normalised[0].policy, []
    policy.set_training_mode(True)
    with policy.action_net.register_forward_hook(lambda module, *_: modes.append(module.training)):
        parlour_agents.from_sb3(normalised[0], "gofish").act(np.zeros((1, 195)), np.ones((1, 52)), Greedy())
    assert (set(modes), policy.training) == ({False}, True)


def test_evaluate_policy_reports_true_returns_under_vecnormalize(normalised):
    returns = evaluate_policy(*normalised, n_eval_episodes=64, return_episode_rewards=True)[0]
    assert set(returns) <= {1, 0.5, 0, -0.5, -1}


class Counting(First):
    asked = 0

    def act(self, observations, masks, rng):
        self.asked += 1
        return super().act(observations, masks, rng)


@pytest.mark.parametrize(
    ("change", "alone"),
    [
        (lambda env, agent: env.opponents.append(agent), False),
        (lambda env, agent: env.opponents.extend(["random", env.opponents[0], agent] * 50), False),
        (lambda env, agent: setattr(env, "opponents", [agent]), True),
        (lambda env, agent: VecNormalize(env).set_attr("opponents", agent), True),
    ],
)
def test_the_opponents_of_a_vec_env_may_change_at_any_time(change, alone):
    old, new = Counting(), Counting()
    env = parlour_train.vec_env("gofish", [old, old], num_envs=16, seed=0)
    env.reset()
    change(env, new)
    finished = np.zeros(16, bool)
    while not finished.all():
        finished |= env.step(env.action_masks().argmax(axis=1))[2]
    old.asked = 0
    for _ in range(60):
        env.step(env.action_masks().argmax(axis=1))
    assert (new.asked > 0, old.asked == 0) == (True, alone)


def test_a_vec_env_and_a_batch_render():
    env = parlour_train.vec_env("gofish", num_envs=2, seed=0, render_mode="rgb_array")
    env.reset()
    assert np.array_equal(env.render(), env.get_images()[0])
    assert not np.array_equal(*env.get_images())
    games, one = (
        make("tuxedo", render_mode="ansi", **more)
        for make, more in ((parlour_envs.batch, {"num_envs": 2}), (parlour_envs.make, {}))
    )
    games.reset(seeds=[1, 2])
    one.reset(seed=2)
    assert games.render(1, "player_0") == one.render("player_0")


def test_gymnasium_collects_frames():
    env = gymnasium.make("parlour/gofish-v0", render_mode="rgb_array_list")
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    assert [frame.shape for frame in env.render()] == [(640, 960, 3)] * 2


def test_an_unknown_keyword_is_pythons_usual_error():
    with pytest.raises(TypeError, match="got an unexpected keyword argument 'from_pixels'"):
        gymnasium.make("parlour/gofish-v0", from_pixels=False)


def test_setting_np_random_fixes_the_deal():
    env, deals = gymnasium.make("parlour/gofish-v0"), []
    for seed in (1, 1, 2):
        env.np_random = np.random.default_rng(seed)
        deals.append([env.reset()[0].tolist() for _ in range(2)])
    assert deals[0] == deals[1] != deals[2]


@pytest.mark.parametrize("kind", ["random", "heuristic", "ppo"])
def test_our_agents_play_through_make_vecs_autoreset(kind):
    envs, agent = gymnasium.make_vec("parlour/gofish-v0", 2, on_illegal="raise"), parlour_agents.load(kind, "gofish")
    (seen, info), empty = envs.reset(seed=0), 0
    for _ in range(60):
        empty += not info["action_mask"].any(axis=1).all()
        seen, *_, info = envs.step(agent.act(seen, info["action_mask"], np.random.default_rng(0)))
    assert empty


def test_a_single_agents_window_shows_no_other_hand(monkeypatch):
    shown = []
    monkeypatch.setattr("parlour_envs.pictures.Renderer.render", lambda self, scene, mode: shown.append(scene))
    env = parlour_envs.single_agent("gofish", seat=2, render_mode="human")
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    assert len(shown) > 3
    assert {card for scene in shown for seat in scene.seats[:2] for card in seat.piles[0].cards} == {None}


@pytest.mark.parametrize("on_illegal", ["forfeit", "substitute"])
def test_a_match_honours_on_illegal_and_counts_offences(on_illegal):
    agents, options = {"cheat": Cheating(), "first": First()}, {"on_illegal": on_illegal, "num_players": 2}
    result = parlour_agents.match("gofish", agents, deals=20, options=options)
    illegal, decisions = result.offences["cheat"]
    assert (result.options.on_illegal, result.offences["first"].illegal, illegal) == (on_illegal, 0, decisions)
    assert result.payoffs["cheat"].mean == (-1 if on_illegal == "forfeit" else 0)
    assert f"cheat moved illegally in {illegal:,} of" in str(result)


def test_a_suite_and_a_watched_game_honour_on_illegal(parlour, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suite = 'game = "myshipsails"\nfirst_seed = 0\ndeals = 4\npanel = ["random-v0"]\n[options]\non_illegal = "forfeit"'
    Path("suite.toml").write_text(suite)
    assert parlour("leaderboard", "--suite", "suite.toml", "--agent", "guests:Cheating", "--workers", 1)[0] == 0
    assert " illegal moves" in Path("site/myshipsails.html").read_text()
    assert "Forfeited" in parlour("watch", "--game", "gofish", "--option", "on_illegal=forfeit", "guests:Cheating")[1]
    assert "has no effect" in parlour("watch", "--game", "oldmaid", "--option", "render_mode=human")[2]


def test_scripts_are_served_as_scripts_whatever_the_system_says():
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(make_app(Lobby(games=["oldmaid"])), base_url="http://127.0.0.1")
    assert client.get("/table.js").headers["content-type"].startswith("text/javascript")
