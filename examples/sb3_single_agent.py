"""Train sb3-contrib's MaskablePPO, unchanged, in one seat of a game against random players."""

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env

import parlour_envs

for game in ("gofish", "myshipsails"):
    env = make_vec_env(parlour_envs.single_agent, n_envs=8, seed=0, env_kwargs={"game": game, "on_illegal": "raise"})
    model = MaskablePPO("MlpPolicy", env, n_steps=128, batch_size=256, n_epochs=4, ent_coef=0.02, seed=0, device="cpu")
    model.learn(10_000)
    payoff, _ = evaluate_policy(model, env, n_eval_episodes=100, deterministic=False)
    print(f"{game}: mean payoff {payoff:+.2f} against random players")
