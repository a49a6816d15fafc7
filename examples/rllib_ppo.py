"""Train RLlib's PPO with two env runners on a local Ray. To use many machines, give `ray.init` a cluster's address."""

import os

import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.tune import register_env

import parlour_envs


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """A small network that gives illegal actions a probability of zero."""

    def setup(self):
        inputs = self.observation_space["observation"].shape[0]
        self.body = torch.nn.Sequential(torch.nn.Linear(inputs, 64), torch.nn.ReLU())
        self.policy = torch.nn.Linear(64, self.action_space.n)
        self.value = torch.nn.Linear(64, 1)

    def _forward(self, batch, **_):
        logits = self.policy(self.body(batch["obs"]["observation"]))
        return {"action_dist_inputs": logits.masked_fill(batch["obs"]["action_mask"] == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(self.body(batch["obs"]["observation"])).squeeze(-1)


def make_env(config):
    env = parlour_envs.make(config["game"], on_illegal="raise")
    return ParallelPettingZooEnv(env) if env.game.simultaneous else PettingZooEnv(env)


os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
ray.init("local", num_cpus=3, include_dashboard=False, log_to_driver=False)
register_env("parlour", make_env)
for game in ("gofish", "myshipsails"):
    algorithm = (
        PPOConfig()
        # RLlib's env checker ignores masks, so it is turned off. To keep the checker, use on_illegal="substitute".
        .environment("parlour", env_config={"game": game}, disable_env_checking=True)
        .env_runners(num_env_runners=2)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .training(train_batch_size_per_learner=1000, minibatch_size=250, num_epochs=2)
        .fault_tolerance(restart_failed_env_runners=False)
        .build_algo()
    )
    for _ in range(2):
        sampled = algorithm.train()["env_runners"]
    print(f"{game}: trained on {sampled['num_env_steps_sampled_lifetime']:.0f} steps")
    algorithm.stop()
