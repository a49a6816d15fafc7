"""`from_sb3` and `export` play as the model does in its own env, or refuse the model and say why."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from helpers import TINY
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents import from_sb3
from parlour_envs import InputError

pytestmark = pytest.mark.usefixtures("elsewhere")
LAYOUT = parlour_envs.find_game("gofish").layout
SMALL = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}


def exported(model, game, **arguments):
    parlour_train.export(model, game, "agent", **arguments)
    return parlour_agents.load("agent")


both_ways = pytest.mark.parametrize("make_agent", [from_sb3, pytest.param(exported, marks=pytest.mark.slow)])


@pytest.fixture(scope="module")
def decisions():
    games = parlour_envs.batch("gofish", 100, seed=1)
    games.reset()
    for _ in range(9):
        step = games.step(games.random_actions())
    return step.observation[:, 0], step.action_mask[:, 0]


def single(**options):
    return parlour_envs.single_agent("gofish", on_illegal="substitute", **options)


def many(**options):
    return parlour_train.vec_env("gofish", num_envs=2, seed=0, on_illegal="substitute", **options)


def trained(env, policy="MlpPolicy", algorithm=MaskablePPO):
    return algorithm(policy, env, policy_kwargs={"net_arch": [8]}, **SMALL).learn(16)


def trained_dqn(env):
    return DQN("MlpPolicy", env, buffer_size=20, policy_kwargs={"net_arch": [8]}, seed=0).learn(16)


def reloaded(model, **arguments):
    model.save("model.zip")
    return type(model).load("model.zip", **arguments)


def best_actions(agent, decisions):
    return agent.probabilities(*decisions).argmax(axis=1).tolist()


def predicted(model, seen, masks):
    return model.predict(seen, action_masks=masks, deterministic=True)[0].tolist()


@both_ways
def test_gymnasiums_normalisation_is_carried_over(make_agent, decisions):
    env = wrappers.NormalizeObservation(single())
    model = trained(env)
    agent = make_agent(model, "gofish")
    env.update_running_mean = False
    seen, masks = decisions
    expected = predicted(model, np.stack([env.observation(row) for row in seen]), masks)
    assert agent.act(seen, masks, NoNoise()).tolist() == expected != predicted(model, seen, masks)
    assert best_actions(from_sb3(reloaded(model), "gofish", normalizer=env), decisions) == expected


class NoNoise:
    def gumbel(self, size):
        return np.zeros(size)


def halved(env):
    return wrappers.TransformObservation(env, lambda seen: seen / 2, None)


@pytest.mark.parametrize(
    ("make_model", "message"),
    [
        (lambda: reloaded(trained(VecNormalize(many()))), "changed observations, such as those of a VecNormalize"),
        (lambda: reloaded(trained(VecNormalize(many())), env=many()), "under a VecNormalize, which it no longer has"),
        (lambda: reloaded(trained(VecNormalize(many())), env=VecNormalize(many())), "That normaliser is new"),
        (lambda: reloaded(trained_dqn(VecNormalize(many()))), "changed observations"),
        (lambda: reloaded(trained_dqn(VecNormalize(many())), env=many()), "whether it was trained under"),
        (lambda: reloaded(trained(wrappers.NormalizeObservation(single()))), "as NormalizeObservation does"),
        (lambda: reloaded(trained(halved(single()))), "changed observations"),
        (lambda: trained(VecNormalize(many())).policy, "A policy without its model"),
        (lambda: trained(DummyVecEnv([lambda: wrappers.NormalizeObservation(single())] * 2)), "statistics of its own"),
    ],
)
def test_a_model_whose_normaliser_is_not_known_is_refused(make_model, message):
    model = make_model()
    for make_agent in (from_sb3, exported):
        with pytest.raises(InputError, match=f"{message}.*normalizer="):
            make_agent(model, "gofish")


def test_a_saved_model_that_had_no_normaliser_needs_no_argument(decisions):
    for model in (trained(many()), trained(VecNormalize(many(), norm_obs=False))):
        assert best_actions(from_sb3(reloaded(model), "gofish"), decisions) == predicted(model, *decisions)
    assert best_actions(from_sb3(model.policy, "gofish", normalizer=False), decisions) == predicted(model, *decisions)
    dqn = trained_dqn(single())
    q_values = dqn.q_net(torch.tensor(decisions[0])).detach().numpy()
    expected = np.where(decisions[1], q_values, -np.inf).argmax(axis=1).tolist()
    assert best_actions(from_sb3(reloaded(dqn), "gofish"), decisions) == expected


def test_an_argument_that_contradicts_the_models_env_is_refused():
    normalised, plain = trained(VecNormalize(many())), trained(many())
    for model, arguments, message in [
        (normalised, {"normalizer": False}, "has a VecNormalize, so normalizer cannot be False"),
        (plain, {"normalizer": normalised.env}, "with no normaliser"),
        (plain, {"normalizer": "stats.pkl"}, "normalizer must be a VecNormalize"),
        (reloaded(plain), {"memory": False}, "has memory=True, not False"),
    ]:
        with pytest.raises(InputError, match=message):
            from_sb3(model, "gofish", **arguments)


class Blinkers(gymnasium.Wrapper):
    def step(self, action):
        seen, *rest = self.env.step(action)
        seen[:13] = 0
        return seen, *rest


class Mirror(gymnasium.ActionWrapper):
    def action(self, action):
        return 51 - action


class VecDoubled(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        seen, *rest = self.venv.step_wait()
        return seen * 2, *rest


def clipped(env):
    return wrappers.TransformObservation(env, lambda seen: seen.clip(-10, 10), None)


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: halved(single()), "TransformObservation changes that model's observations"),
        (lambda: clipped(wrappers.NormalizeObservation(single())), "TransformObservation changes"),
        (lambda: Blinkers(single()), "Blinkers changes that model's observations"),
        (lambda: Mirror(single()), "Mirror changes that model's actions"),
        (lambda: VecDoubled(many()), "VecDoubled changes that model's observations"),
        (lambda: VecFrameStack(many(), 2), "VecFrameStack"),
        (lambda: ActionMasker(single(), lambda env: np.arange(52) < 13), "ActionMasker seems to change the action"),
        (lambda: VecNormalize(DummyVecEnv([lambda: wrappers.NormalizeObservation(single())])), "can have only one"),
    ],
)
def test_a_wrapper_that_an_agent_cannot_follow_is_refused_by_name(make_env, message):
    model = trained(make_env())
    for make_agent in (from_sb3, exported):
        with pytest.raises(InputError, match=message):
            make_agent(model, "gofish")


class Shaping(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.rewards = []

    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        self.rewards.append(reward + 0.01 * len(self.unwrapped.history()))
        return seen, self.rewards[-1], *rest


def test_wrappers_that_change_only_rewards_are_accepted_and_left_as_they_were(decisions):
    shaping = Shaping(gymnasium.make("parlour/gofish-v0"))
    model = trained(ActionMasker(shaping, lambda env: env.unwrapped.action_masks()))
    before = list(shaping.rewards), shaping.unwrapped.history()
    assert best_actions(from_sb3(model, "gofish"), decisions) == predicted(model, *decisions)
    assert (shaping.rewards, shaping.unwrapped.history()) == before


@pytest.mark.slow
def test_a_wrapper_in_another_process_is_refused_by_name():
    env = SubprocVecEnv([lambda: halved(gymnasium.make("parlour/gofish-v0"))], start_method="fork")
    plain = SubprocVecEnv([lambda: gymnasium.make("parlour/gofish-v0")], start_method="fork")
    try:
        assert not from_sb3(trained(plain), "gofish").remembers
        with pytest.raises(InputError, match="TransformObservation, which is in another process"):
            from_sb3(trained(env), "gofish")
    finally:
        env.close()
        plain.close()


@both_ways
def test_a_saved_model_knows_that_it_had_no_memory(make_agent, decisions):
    model = trained(many(memory=False))
    seen, masks = decisions
    LAYOUT.forget(blank := seen.copy())
    agent = make_agent(reloaded(model), "gofish")
    assert agent.act(seen, masks, NoNoise()).tolist() == predicted(model, blank, masks) != predicted(model, seen, masks)


def test_a_model_that_does_not_show_its_memory_option_must_be_told():
    def saved_by_an_earlier_release(**options):
        model = trained(many(**options))
        box = model.observation_space
        model.observation_space = gymnasium.spaces.Box(box.low, box.high)
        return reloaded(model)

    assert from_sb3(saved_by_an_earlier_release(), "gofish").observation_options.memory
    for model in (saved_by_an_earlier_release(memory=False), reloaded(trained(many(memory=False)), env=many())):
        with pytest.raises(InputError, match="Pass memory=False if"):
            from_sb3(model, "gofish")
        assert not from_sb3(model, "gofish", memory=False).observation_options.memory


class Biased(MaskableActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi):
        return self.action_dist.proba_distribution(3 * self.action_net(latent_pi) + torch.linspace(0, 1, 52))


@both_ways
def test_a_policys_own_distribution_is_carried_over(make_agent, decisions):
    model = trained(many(), Biased)
    seen, masks = decisions
    expected = model.policy.get_distribution(torch.tensor(seen), masks).distribution.probs.detach().numpy()
    assert make_agent(model, "gofish").probabilities(seen, masks) == pytest.approx(expected, abs=1e-5)


class Timid(MaskablePPO):
    def predict(self, observation, action_masks, **_):
        return action_masks.argmax(axis=1), None


class TwoFaced(MaskableActorCriticPolicy):
    def forward(self, obs, deterministic=False, action_masks=None):
        return super().forward(obs * 50, deterministic, action_masks)


def test_a_model_that_does_not_play_from_its_distribution_is_refused():
    for make_agent in (from_sb3, exported):
        with pytest.raises(InputError, match="`predict` of that Timid"):
            make_agent(trained(many(), algorithm=Timid), "gofish")
        with pytest.raises(InputError, match="`forward` of that TwoFaced"):
            make_agent(trained(many(), TwoFaced), "gofish")


def recurrent(env, policy="MlpLstmPolicy"):
    return RecurrentPPO(policy, env, policy_kwargs={"lstm_hidden_size": 4, "net_arch": [8]}, **SMALL).learn(16)


def test_a_recurrent_model_that_read_forced_moves_is_refused():
    model = recurrent(single())
    for make_agent in (from_sb3, exported):
        with pytest.raises(InputError, match=r"LSTM also read the forced moves.*vec_env"):
            make_agent(model, "gofish")
    for loaded in (reloaded(model), reloaded(model, env=many())):
        with pytest.raises(InputError, match="LSTM also read the forced moves"):
            from_sb3(loaded, "gofish", normalizer=False)
    model = recurrent(many())
    assert from_sb3(reloaded(model), "gofish").remembers
    model.observation_space = gymnasium.spaces.Box(model.observation_space.low, model.observation_space.high)
    with pytest.raises(InputError, match=r"forced moves.*load\(path, env="):
        from_sb3(reloaded(model), "gofish", memory=True)
    assert from_sb3(reloaded(model, env=many()), "gofish").remembers


class Forgetful(RecurrentActorCriticPolicy):
    @staticmethod
    def _process_sequence(features, lstm_states, episode_starts, lstm):
        flipped = tuple(-50 * state for state in lstm_states)
        return RecurrentActorCriticPolicy._process_sequence(features, flipped, episode_starts, lstm)


@pytest.mark.slow
def test_an_export_is_checked_beyond_its_first_step():
    model = recurrent(many(), Forgetful)
    model.policy.action_net.weight.data *= 100
    with pytest.raises(InputError, match=r"plays differently.*_process_sequence"):
        exported(model, "gofish")


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"policy": "mlp", "memory": False}])
def test_a_checkpoint_of_our_dqn_is_exported(settings, decisions):
    settings = TINY | {"algo": "dqn", "steps": 256, "imitate": 0, "evaluations": 1} | settings
    parlour_train.train("gofish", callback=CheckpointCallback(4, "saved"), quiet=True, **settings)
    model = DQN.load("saved/rl_model_256_steps.zip")
    seen, masks = decisions[0].copy(), decisions[1]
    if "memory" in settings:
        LAYOUT.forget(seen)
    expected = model.predict(np.hstack([seen, masks]), deterministic=True)[0].tolist()
    for agent in (exported(model, "gofish"), from_sb3(model, "gofish")):
        assert agent.act(*decisions, agent.rng).tolist() == expected


def test_from_sb3_is_a_frozen_copy_of_the_model_and_of_its_normaliser(decisions):
    model = trained(VecNormalize(many()))
    agent = from_sb3(model, "gofish")
    before = agent.act(*decisions, NoNoise()).tolist()
    model.learn(64)
    assert agent.act(*decisions, NoNoise()).tolist() == before
    assert from_sb3(model, "gofish").act(*decisions, NoNoise()).tolist() != before


def test_probabilities_do_not_move_a_recurrent_agents_memory():
    agent = from_sb3(recurrent(many()), "gofish")
    env = parlour_envs.make("gofish")
    env.reset(seed=0)
    first = agent.chances(env, "player_0").tolist()
    assert agent.chances(env, "player_0").tolist() == first
    agent.choose(env, "player_0")
    assert agent.chances(env, "player_0").tolist() != first


@pytest.mark.parametrize("number", [np.nan, pytest.param(np.inf, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make_model", [trained_dqn, trained])
def test_a_broken_model_is_a_named_fault_and_is_not_exported(make_model, number):
    model = make_model(many())
    last_layer = model.q_net.q_net[-1] if isinstance(model, DQN) else model.policy.action_net
    last_layer.bias.data[:] = number
    agent = from_sb3(model, "gofish")
    for broken in (agent, parlour_agents.search(agent, worlds=2)):
        result = parlour_agents.match("gofish", {"broken": broken, "a": "random", "b": "random"}, deals=2)
        assert "broken" not in result.payoffs
        assert "NaN or infinite" in str(result.faults[0])
    with pytest.raises(InputError, match="NaN or infinite"):
        exported(model, "gofish")
