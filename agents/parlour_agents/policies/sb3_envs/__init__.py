"""Work out what a stable-baselines3 (SB3) model was shown in training, so that its agent can be shown the same."""
