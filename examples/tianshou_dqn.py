"""Train one Tianshou DQN for each seat. Tianshou takes only AEC envs, so a simultaneous game uses its AEC env."""

import functools
import logging

from tianshou.algorithm import DQN, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import parlour_envs

logging.disable(logging.WARNING)  # Otherwise Tianshou warns about every return that has a value for each seat.


def make_env(game):
    return PettingZooEnv(parlour_envs.aec_env(game, on_illegal="raise"))


def make_learner(env):
    net = Net(
        state_shape=env.observation_space["observation"].shape, action_shape=env.action_space.n, hidden_sizes=[64]
    )
    policy = DiscreteQLearningPolicy(model=net, action_space=env.action_space, eps_training=0.1)
    return DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=50)


for game in ("gofish", "myshipsails"):
    env = make_env(game)
    learners = MultiAgentOffPolicyAlgorithm(algorithms=[make_learner(env) for _ in env.agents], env=env)
    envs = DummyVectorEnv([functools.partial(make_env, game)] * 4)
    collector = Collector(learners, envs, VectorReplayBuffer(10_000, len(envs)), exploration_noise=True)
    result = learners.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=2000,
            collection_step_num_env_steps=200,
            update_step_num_gradient_steps_per_sample=0.05,
            multi_agent_return_reduction=lambda returns: returns[:, 0],
            show_progress=False,
            verbose=False,
        )
    )
    print(f"{game}: {result.train_step} steps, {result.train_episode} games and {result.update_step} updates")
