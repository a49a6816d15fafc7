"""A compiled PPO update for our own network. It gives the same result as torch, in less time."""
