"""Train with TorchRL's PPO loss, and one policy that every seat shares."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import parlour_envs

OBSERVATION = ("seats", "observation", "observation")
MASK = ("seats", "action_mask")

for game in ("gofish", "myshipsails"):
    pettingzoo_env = parlour_envs.make(game, on_illegal="raise")
    # use_mask=True is what lets one seat act at a time in an AEC game.
    env = PettingZooWrapper(pettingzoo_env, use_mask=True, group_map={"seats": pettingzoo_env.possible_agents}, seed=0)
    size = pettingzoo_env.game.layout.size
    actions = pettingzoo_env.game.actions
    actor = ProbabilisticActor(
        TensorDictModule(MLP(size, actions, num_cells=[64]), [OBSERVATION], [("seats", "logits")]),
        in_keys={"logits": ("seats", "logits"), "mask": MASK},
        out_keys=[env.action_key],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(MLP(size, 1, num_cells=[64]), [OBSERVATION], [("seats", "state_value")])
    ppo = ClipPPOLoss(actor, critic)
    ppo.set_keys(action=env.action_key, value=("seats", "state_value"), advantage=("seats", "advantage"))
    ppo.set_keys(value_target=("seats", "value_target"))
    optimizer = torch.optim.Adam(ppo.parameters(), lr=1e-3)
    for _ in range(10):
        with torch.no_grad():
            played = critic(env.rollout(1000, actor))  # one whole game
            seats = played["seats"]
            # The target is the sum of the rewards from each step to the end of the game.
            seats["value_target"] = played["next", "seats", "reward"].flip(0).cumsum(0).flip(0)
            seats["advantage"] = (seats["value_target"] - seats["state_value"]) * seats["mask"].unsqueeze(-1)
        losses = ppo(played)
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
    assert losses["loss_critic"].isfinite()
    print(f"{game}: trained on 10 games; the last had {len(played)} steps")
