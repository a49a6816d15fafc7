"""Train an agent with PPO: `python train/ppo.py --game tuxedo`. See `--help`."""

import sys

from parlour_train.cli import main

if __name__ == "__main__":
    sys.exit(main(algo="ppo"))
