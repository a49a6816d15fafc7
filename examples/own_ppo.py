"""PPO from scratch on Parlour's self-play collector, with a critic that sees every seat's observation.

Run it as `python examples/own_ppo.py [STEPS]`. It trains a turn-based game and a simultaneous one.
"""

import sys

import torch
from torch import Tensor, nn

import parlour_agents
import parlour_envs
import parlour_train

ROLLOUT, MINIBATCH, CLIP, ENTROPY = 4096, 512, 0.2, 0.01


def layers(inputs: int, outputs: int, width: int = 128) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, outputs))


def ppo_loss(logits: Tensor, values: Tensor, batch: dict[str, Tensor]) -> Tensor:
    policy = torch.distributions.Categorical(logits=logits.masked_fill(~batch["masks"], -1e8))
    ratio = (policy.log_prob(batch["actions"]) - batch["log_probs"]).exp()
    advantages = (batch["advantages"] - batch["advantages"].mean()) / (batch["advantages"].std() + 1e-8)
    gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    return (0.5 * (values - batch["returns"]).square() - gain - ENTROPY * policy.entropy()).mean()


def train(name: str, players: int, steps: int) -> nn.Module:
    torch.manual_seed(0)
    game = parlour_envs.find_game(name)
    # Only the critic sees the other hands. It is not needed once training is over.
    actor, critic = layers(game.layout.size, game.actions), layers(players * game.layout.size, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=0.002)
    games = parlour_train.collector(name, num_envs=128, seed=0, num_players=players)
    for _ in range(0, steps, ROLLOUT):
        with torch.no_grad():
            rollout = games.collect(
                lambda observations, masks: actor(torch.as_tensor(observations)),
                ROLLOUT,
                gae_lambda=0.7,
                critic=lambda views: critic(torch.as_tensor(views)),
            )
        columns = {key: torch.as_tensor(values) for key, values in rollout._asdict().items()}
        for rows in torch.randperm(ROLLOUT).split(MINIBATCH):
            batch = {key: values[rows] for key, values in columns.items()}
            optimizer.zero_grad()
            ppo_loss(actor(batch["observations"]), critic(batch["views"])[:, 0], batch).backward()
            optimizer.step()
    return actor


if __name__ == "__main__":
    for name, players in (("ginpoker", 2), ("myshipsails", 4)):
        actor = train(name, players, int(sys.argv[1]) if sys.argv[1:] else 400_000)
        agent = parlour_train.export(actor, name, f"runs/own-{name}")
        print(parlour_agents.match(name, [agent, "random"], deals=200, options={"num_players": players}), end="\n\n")
