"""Search for a Diamond Thief board that is fair between heuristic players. `--check` measures the game's own board.

The search draws random boards on which the number of safe paths falls from six to one late in the track. It takes the
fairest of those boards, and then improves that board by small changes.
"""

import argparse

import numpy as np

import parlour_agents
import parlour_envs
from parlour_envs.games.diamondthief.table import BOARD, PATHS, RENDEZVOUS, THIEF, WIDEST_GAP

Board = tuple[tuple[int, ...], ...]
THIEF_WIN_RATE = 0.45  # The thief should win from 35% to 55% of games, and this is the middle of that range.


def has_no_wide_gap(board: Board) -> bool:
    return max(np.diff(path).max() for path in board) <= WIDEST_GAP


def draw_board(rng: np.random.Generator) -> Board | None:
    """A random board, or None if the board that was drawn has too wide a gap."""
    # At each of these spaces, the number of safe paths falls by one.
    falls = rng.integers(24, 30) + np.sort(rng.integers(rng.integers(3, 7), size=PATHS - 1))
    paths: list[list[int]] = [[0] for _ in range(PATHS)]
    for space in range(1, RENDEZVOUS):
        safe_paths = PATHS - np.searchsorted(falls, space, side="right")
        # Choosing the paths that have gone longest without a safe space keeps the gaps small.
        gaps = np.array([space - path[-1] for path in paths]) + 2 * rng.random(PATHS)
        for path in np.argsort(-gaps)[:safe_paths]:
            paths[path].append(space)
    board = tuple((*path, RENDEZVOUS) for path in paths)
    return board if has_no_wide_gap(board) else None


def changed_slightly(board: Board, rng: np.random.Generator) -> Board:
    """The board after two of its paths exchange either one space, or all their spaces from some point on."""
    while True:
        space = rng.integers(1, RENDEZVOUS)
        one, other = rng.choice(PATHS, 2, replace=False)
        exchanged = {space} if rng.random() < 0.7 else set(range(space, RENDEZVOUS))
        first, second = set(board[one]), set(board[other])
        paths = list(board)
        paths[one] = tuple(sorted(map(int, (first - exchanged) | (second & exchanged))))
        paths[other] = tuple(sorted(map(int, (second - exchanged) | (first & exchanged))))
        if sorted(paths) != sorted(board) and has_no_wide_gap(tuple(paths)):
            return tuple(paths)


def measure(board: Board, games: int, seed: int) -> tuple[np.ndarray, float]:
    """Play games of three heuristics.

    Returns the thief's win rate on each path, and the mean number of paths that are possible after the first round.
    """
    batch = parlour_envs.batch("diamondthief", games, seed, autoreset=False, copy=False, board=board)
    agent = parlour_agents.load("heuristic", "diamondthief")
    rng = np.random.default_rng(seed)
    possible_paths = np.zeros(games)
    batch.reset()
    actions = np.arange(games) % PATHS  # The first action is the thief's choice of path.
    step = batch.step(actions)
    while not step.terminated.all() and not step.truncated.any():
        first_round = batch.tables["throws"][:, THIEF] == 1
        possible_paths[first_round] = np.bitwise_count(batch.tables["possible"][first_round])
        playing = ~step.terminated
        actions[playing] = agent.act(step.observation[playing, 0], step.action_mask[playing, 0], rng)
        step = batch.step(actions)
    thief_won = batch.standing()[:, THIEF] > 0
    return thief_won.reshape(-1, PATHS).mean(axis=0), float(possible_paths.mean())


def penalty(board: Board, games: int, seed: int) -> float:
    """This is high if the thief wins too often or too seldom, the paths are unequal, or the path is soon revealed."""
    wins, possible_paths = measure(board, games, seed)
    return abs(wins.mean() - THIEF_WIN_RATE) / 2 + np.ptp(wins) + 0.05 * max(0, 3 - possible_paths)


def search(num_boards: int) -> Board:
    rng = np.random.default_rng(0)
    boards: list[Board] = []
    while len(boards) < num_boards:
        drawn = draw_board(rng)
        if drawn:
            boards.append(drawn)
    best = min(boards, key=lambda board: penalty(board, 3000, 1))
    best_penalty = penalty(best, 12_000, 2)
    for _ in range(2 * num_boards):
        trial = changed_slightly(best, rng)
        if penalty(trial, 2400, 1) >= best_penalty + 0.06:  # A few games are enough to rule out most changes.
            continue
        trial_penalty = penalty(trial, 12_000, 2)
        if trial_penalty < best_penalty:
            best, best_penalty = trial, trial_penalty
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="measure the game's own board, and do not search")
    parser.add_argument("--boards", type=int, default=40, help="the number of random boards to start from")
    arguments = parser.parse_args()
    board = BOARD if arguments.check else search(arguments.boards)
    wins, possible_paths = measure(board, 120_000, 3)
    print(*board, sep=",\n")
    print(f"The thief wins {wins.mean():.1%}; by path:", ", ".join(f"{rate:.1%}" for rate in wins))
    print(f"Paths still possible after the first round: {possible_paths:.1f}")


if __name__ == "__main__":
    main()
