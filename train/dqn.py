"""Train an agent with DQN: `python train/dqn.py --game tuxedo`. See `--help`."""

import sys

from parlour_train.cli import main

if __name__ == "__main__":
    sys.exit(main(algo="dqn"))
