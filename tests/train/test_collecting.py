"""The collector, callbacks, the vector envs and curves."""

import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TINY, TINY_FLAGS
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CheckpointCallback, StopTrainingOnMaxEpisodes

import parlour_agents
import parlour_envs
import parlour_train
from parlour_train.cli import main
from parlour_train.runs.config import load_config

pytestmark = pytest.mark.usefixtures("elsewhere")


def uniform(observations, masks):
    return np.zeros(masks.shape), observations.sum(axis=1) / 100


def seat_episodes(rollouts):
    """Each finished episode of one seat, as a dict of columns."""
    keys = [key for key in rollouts[0]._fields if key != "views"]
    columns = {key: np.concatenate([getattr(each, key) for each in rollouts]) for key in keys}
    for episode, seat in sorted(set(zip(columns["episodes"], columns["seats"], strict=True))):
        own = {
            key: each[(columns["episodes"] == episode) & (columns["seats"] == seat)] for key, each in columns.items()
        }
        if (own["terminated"] | own["truncated"]).any():
            yield episode, seat, own


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tuxedo", {"deals": 1, "reward": "score", "num_players": 3}),
        ("tuxedo", {"max_cycles": 25, "reward": "score"}),
        ("myshipsails", {"max_cycles": 12}),
        ("spoons", {"losses": 1}),
    ],
)
def test_each_seat_gets_its_own_decisions_and_rewards(name, options):
    """The first game is played again in a plain env."""
    games = parlour_train.collector(name, 1, seed=3, **options)
    env = parlour_envs.aec_env(name, **options)
    env.reset(seed=int(games.games.tables["seed"][0]))
    first = {
        seat: own for episode, seat, own in seat_episodes([games.collect(uniform, 97) for _ in range(6)]) if not episode
    }
    seen, paid, last = ({seat: [] for seat in first} for _ in range(3))
    for agent in env.agent_iter():
        (view, reward, terminated, truncated, _), seat = env.last(), int(agent[-1])
        if paid[seat]:
            paid[seat][-1] += reward
        action = None if terminated or truncated else view["action_mask"].argmax()
        if action is None:
            last[seat] = truncated * view["observation"].sum() / 100, truncated
        elif view["action_mask"].sum() > 1:
            action = first[seat]["actions"][len(seen[seat])]
            seen[seat].append(view["observation"])
            paid[seat].append(0)
        env.step(action)
    assert len(first) == env.options.num_players
    for seat, own in first.items():
        assert np.array_equal(own["observations"], seen[seat])
        assert own["rewards"] == pytest.approx(paid[seat], abs=1e-5)
        assert own["next_values"] == pytest.approx([*own["values"][1:], last[seat][0]])
        assert own["truncated"].tolist() == [False] * (len(seen[seat]) - 1) + [last[seat][1]]
        assert own["log_probs"] == pytest.approx(-np.log(own["masks"].sum(axis=1)))


def test_advantages_follow_each_seats_own_decisions():
    rollout = parlour_train.collector("gofish", 16, 0, players=[2, 5], max_cycles=45).collect(uniform, 3000, 0.9, 0.6)
    assert rollout.truncated.any() and rollout.terminated.any()
    for *_, own in seat_episodes([rollout]):
        errors = own["rewards"] + 0.9 * own["next_values"] - own["values"]
        expected = [errors[place:] @ 0.54 ** np.arange(len(errors) - place) for place in range(len(errors))]
        assert own["advantages"] == pytest.approx(expected, abs=1e-5)
        assert own["returns"] == pytest.approx(own["advantages"] + own["values"])


def test_a_return_is_the_whole_payoff_unless_it_is_marked_as_bootstrapped():
    expert = parlour_agents.load("heuristic", "gofish")
    games, twin = (parlour_train.collector("gofish", 64, 0, max_cycles=53) for _ in range(2))
    rollout = games.collect(expert, 5000, gae_lambda=1)
    longer = twin.collect(expert, 9000, gae_lambda=1)
    endings = {(episode, seat): own for episode, seat, own in seat_episodes([longer])}
    rows = [endings[pair] for pair in zip(rollout.episodes, rollout.seats, strict=True)]
    payoffs = np.array([own["rewards"].sum() for own in rows])
    is_cut_short = np.array([own["truncated"].any() for own in rows])
    marked = rollout.bootstrapped
    assert min((~marked).sum(), is_cut_short.sum(), (marked & (payoffs != 0)).sum()) > 20
    assert rollout.returns[~marked] == pytest.approx(payoffs[~marked])
    assert marked[is_cut_short].all()
    assert not rollout.returns[marked].any()


def test_actions_are_drawn_from_the_policy():
    logits = np.array([1.0, 0, -1, 0.5, 0, 2, 0, 0, 0, 1, 0, 0, 0] * 4)
    rollout = parlour_train.collector("gofish", 256, 0).collect(lambda seen, _: np.tile(logits, (len(seen), 1)), 20_000)
    chances = np.exp(logits) * rollout.masks
    expected = (chances / chances.sum(axis=1, keepdims=True)).sum(axis=0)
    assert (np.abs(np.bincount(rollout.actions, minlength=52) - expected) <= 4 * np.sqrt(expected)).all()


def test_a_critic_sees_every_seat_going_left():
    games = parlour_train.collector("myshipsails", 8, 0, players=[3, 4], max_cycles=5)
    rollout = games.collect(uniform, 200, critic=lambda views: views[:, 1].sum(axis=1))
    assert np.array_equal(rollout.views[:, 0], rollout.observations)
    assert rollout.values == pytest.approx(rollout.views[:, 1].sum(axis=1))
    firsts = {(episode, seat): own for episode, seat, own in seat_episodes([rollout])}
    assert firsts[0, 2]["values"] == pytest.approx(firsts[0, 0]["observations"].sum(axis=1))
    with pytest.raises(ValueError, match="every time or never"):
        games.collect(uniform, 5)


def test_a_policy_that_fails_loses_nothing():
    games, twin = (parlour_train.collector("gofish", 4, 0) for _ in range(2))
    for policy, message in [(lambda seen, masks: seen, "logits must be"), (lambda _, masks: masks * np.nan, "finite")]:
        with pytest.raises(ValueError, match=message):
            games.collect(policy, 50)
    heuristic = parlour_agents.load("heuristic", "gofish")
    assert np.array_equal(games.collect(heuristic, 50).observations, twin.collect(heuristic, 50).observations)


def test_the_collector_needs_no_torch():
    code = "import sys, parlour_train as t; rollout = t.collector('gofish').collect(lambda _, masks: masks * 0., 9)"
    code += "; assert isinstance(rollout, t.Rollout) and t.Collector"
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_sb3s_callbacks_work():
    saving, stopping = CheckpointCallback(4, "saved"), StopTrainingOnMaxEpisodes(3)
    result = parlour_train.train("gofish", steps=10**6, imitate=0, callback=[saving, stopping], quiet=True, **TINY)
    assert isinstance(saving.model, MaskablePPO)
    assert stopping.n_episodes >= 3 * 64
    assert result.agent.about["training"]["steps"] == saving.n_calls * 64 < 10_000
    loaded = MaskablePPO.load("saved/rl_model_256_steps.zip")
    step = parlour_envs.batch("gofish", 9, seed=0).reset()
    actions = loaded.predict(step.observation[:, 0], action_masks=step.action_mask[:, 0])[0]
    assert step.action_mask[np.arange(9), 0, actions].all()
    assert parlour_train.export(saving.model, "gofish", "again").version == result.agent.version
    with pytest.raises(ValueError, match="callback must be"):
        parlour_train.train("gofish", callback=CheckpointCallback)


class Counting:
    def __init__(self):
        self.rows = 0

    def act(self, observations, masks, rng):
        self.rows += len(masks)
        return masks.argmax(axis=1)


@pytest.mark.parametrize("form", ["single_agent", "make_vec", "vec_env", "collector", "train"])
def test_opponents_are_met_as_often_as_their_weights_say(form):
    weights = dict(zip([Counting(), Counting(), Counting()], [1, 4, 0], strict=True))
    if form == "single_agent":
        env = parlour_envs.single_agent("gofish", weights, seat=2)
        for seed in range(600):
            env.reset(seed=seed)
    elif form == "make_vec":
        gymnasium.make_vec("parlour/gofish-v0", 1000, opponents=weights).reset(seed=0)
    elif form == "vec_env":
        parlour_train.vec_env("gofish", weights, 1000, seed=0).reset()
    elif form == "collector":
        parlour_train.collector("gofish", 1000, 0, opponents=weights).collect(uniform, 1000)
    else:
        parlour_train.train("gofish", opponents=weights, steps=1, imitate=0, quiet=True, **TINY | {"n_envs": 1000})
    rare, common, never = (each.rows for each in weights)
    assert (rare / (rare + common), never) == (pytest.approx(0.2, abs=0.06), 0)


def test_a_mix_of_targets_is_exploited_resumed_and_repeated(capsys):
    flags = ["--game", "gofish", "--steps", "256", "--out", "run", *TINY_FLAGS]
    assert main([*flags, "--exploit", "random=1", "ppo-v0=3"]) == main(["--resume", "run", "--steps", "512"]) == 0
    assert capsys.readouterr().out.count("exploitability of random-v0 (25%) and ppo-v0 (75%)") == 2
    assert parlour_agents.load("run").about["training"]["final"]["target_version"] is None
    Path("typed.toml").write_text('game = "gofish"\nExploit = { random = 1, ppo-v0 = 3 }')
    for path in ("typed.toml", "run/config.toml"):
        config = load_config(None, path, {}, {})
        assert (config.settings.opponents, config.opponents.shares.tolist()) == (("random-v0", "ppo-v0"), [0.25, 0.75])
    assert main(["--resume", "run", "--exploit", "random=1", "ppo-v0=1"]) == 2
    assert "keeps its agents' weights" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["gofish", "spoons"])
@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_the_native_vector_env_keeps_each_autoreset_mode(name, mode):
    envs = gymnasium.make_vec(f"parlour/{name}-v0", 16, opponents="heuristic", autoreset_mode=mode, on_illegal="raise")
    assert type(envs).__name__ == "SeatVectorEnv"
    envs, agent = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs), parlour_agents.load("random", name)
    (seen, info), over, paid = envs.reset(seed=0), np.zeros(16, bool), []
    for _ in range(150):
        if mode.name == "DISABLED" and over.any():
            with pytest.raises(RuntimeError, match="reset_mask"):
                envs.step(np.zeros(16, int))
            before, (seen, info) = seen, envs.reset(options={"reset_mask": over})
            assert np.array_equal(before[~over], seen[~over])
        waiting = over & (mode.name == "NEXT_STEP")
        assert (info["action_mask"].sum(axis=1) > 1).tolist() == (~waiting).tolist()
        seen, rewards, terminated, truncated, info = envs.step(agent.act(seen, info["action_mask"], agent.rng))
        over = terminated | truncated
        assert seen in envs.observation_space
        assert not (over & waiting).any() and not rewards[~over].any()
        if mode.name == "SAME_STEP" and over.any():
            assert info["_final_obs"].tolist() == over.tolist()
            assert all(last in envs.single_observation_space for last in info["final_obs"][over])
        paid += rewards[over].tolist()
    assert len(paid) > 5 and np.mean(paid) < -0.1


def test_the_native_vector_env_deals_and_seats_as_single_envs_do():
    settings = {"seat": "player_0", "opponents": parlour_envs.Lineup(Counting(), Counting()), "max_episode_steps": 2}
    native, plain = (gymnasium.make_vec("parlour/gofish-v0", 5, mode, **settings) for mode in (None, "sync"))
    (seen, info), expected = native.reset(seed=7), plain.reset(seed=7)[0]
    for step in range(2):
        assert np.array_equal(seen, expected)
        actions = info["action_mask"].argmax(axis=1)
        (seen, _, _, truncated, info), expected = native.step(actions), plain.step(actions)[0]
        assert truncated.all() == bool(step)
    native.reset(seed=7)
    _, rewards, terminated, _, info = native.step(np.full(5, 51))
    assert (rewards == -1).all() and terminated.all() and info["illegal"].all()


def test_curves_are_drawn_from_several_runs(parlour):
    from parlour_agents.evaluation.curves import mean_curve, read_history

    assert main(["--game", "myshipsails", "--seeds", "0-2", "--steps", "512", "--out", "a", *TINY_FLAGS]) == 0
    runs = [read_history(folder) for folder in sorted(Path("a").iterdir())]
    payoffs, curve = (
        np.array([run.columns["payoff_heuristic"] for run in runs]),
        mean_curve(runs, "steps", "payoff_heuristic"),
    )
    assert (curve.x.tolist(), curve.mean) == ([0, 256, 512], pytest.approx(payoffs.mean(axis=0)))
    luck = np.mean([run.columns["payoff_heuristic_high"] for run in runs] - payoffs, axis=0)
    spread = 4.3027 * payoffs.std(axis=0, ddof=1) / 3**0.5
    assert curve.high - curve.mean == pytest.approx(np.hypot(spread, luck), rel=1e-3)
    assert parlour("curves", "_$A^$=a/*", "a/seed-0", "--out", "both.pdf")[0] == 0
    assert Path("both.pdf").read_bytes().startswith(b"%PDF")
    parlour_agents.load("ppo", "gofish").save("other")
    for words, message in [("a", "a/*"), ("a/* other", "different games"), ("a/* --against ppo", "random, heuristic")]:
        assert message in parlour("curves", *words.split())[2]
    assert not Path("curves.pdf").exists()
