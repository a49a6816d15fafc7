"""Sources of experience for a learner: the collector and the stable-baselines3 `VecEnv`."""
