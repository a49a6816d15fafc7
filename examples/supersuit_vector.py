"""Play random legal moves through SuperSuit's wrappers and vector envs."""

import numpy as np
import supersuit
from pettingzoo.utils import turn_based_aec_to_parallel

import parlour_envs

rng = np.random.default_rng(0)
turn_based = supersuit.clip_reward_v0(parlour_envs.ginpoker_v0.env(on_illegal="raise"))
simultaneous = supersuit.clip_reward_v0(parlour_envs.donkey_v0.parallel_env(on_illegal="raise", losses=1))

for game, env in {"ginpoker": turn_based_aec_to_parallel(turn_based), "donkey": simultaneous}.items():
    env.render_mode = None  # PettingZoo's turn-based converter does not copy this attribute.
    seats = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 4, base_class="gymnasium")
    seen, _ = seats.reset(seed=0)
    finished = 0
    for _ in range(300):
        # A waiting seat in a turn-based game has an empty mask, and its action is ignored.
        masks = seen["action_mask"]
        actions = (masks * (1 + rng.random(masks.shape))).argmax(axis=1)
        seen, rewards, terminated, truncated, _ = seats.step(actions)
        finished += int(terminated.sum())
    assert finished > 0
    print(f"{game}: {seats.num_envs} seats finished {finished} episodes")
