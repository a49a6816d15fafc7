"""The PettingZoo envs, the Gymnasium env and the batch, with the functions that make them."""
