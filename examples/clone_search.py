"""Clone `search` into a small network by imitation, and enter the clone in a match.

    python examples/clone_search.py --game ginpoker --games 2000 --out runs/clone

Search is slow, so its games are kept in a file, and a second run reads them from there.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import parlour_agents
import parlour_train

EPOCHS = 20
MINIBATCH_SIZE = 256


def clone(file: Path) -> nn.Module:
    """Train a network to choose the recorded actions. This needs nothing of Parlour's but the file."""
    with np.load(file) as data:
        observations, masks, actions = (torch.from_numpy(data[name]) for name in ("observations", "masks", "actions"))
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(observations.shape[1], 256), nn.ReLU(), nn.Linear(256, masks.shape[1]))
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.002, weight_decay=0.1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(actions)).split(MINIBATCH_SIZE):
            logits = network(observations[rows]).masked_fill(masks[rows] == 0, -torch.inf)
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, actions[rows]).backward()
            optimizer.step()
    return network


def main(game: str, games: int, out: Path) -> parlour_agents.Match:
    file = out / f"search-{game}-{games}.npz"
    if not file.exists():
        parlour_agents.record(game, "search", games=games).save(file)
    agent = parlour_train.export(clone(file), game, out, greedy=True)
    return parlour_agents.match(game, {"clone": agent, "random": "random"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--game", default="ginpoker", help="the game (default: ginpoker)")
    parser.add_argument("--games", type=int, default=2000, help="the number of games to record (default: 2000)")
    parser.add_argument("--out", type=Path, default=Path("runs/clone"), help="the folder for the clone and the games")
    print(main(**vars(parser.parse_args())))
