"""Train an agent that looks one move ahead: `python train/td.py --game tuxedo`. See `--help`."""

import sys

from parlour_train.cli import main

if __name__ == "__main__":
    sys.exit(main(algo="td"))
