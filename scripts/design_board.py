"""Search for a Diamond Thief board that is fair between heuristic players. `--check` measures the frozen one.

A board is drawn from a profile: how many paths are safe on each space, falling from six to one.
The most overdue paths are made safe first, which keeps every gap at six or less. The best of a few
such boards is then improved by small changes.
"""

import argparse

import numpy as np

import parlour_agents
import parlour_envs
from parlour_envs.games.diamondthief.table import BOARD, PATHS, RENDEZVOUS, THIEF, WIDEST_GAP

Board = tuple[tuple[int, ...], ...]
AIM = 0.45  # the middle of the 35-55% that the thief should win


def fits(board: Board) -> bool:
    return max(np.diff(path).max() for path in board) <= WIDEST_GAP


def draw_board(rng: np.random.Generator) -> Board | None:
    falls = rng.integers(24, 30) + np.sort(rng.integers(rng.integers(3, 7), size=PATHS - 1))
    paths: list[list[int]] = [[0] for _ in range(PATHS)]
    for space in range(1, RENDEZVOUS):
        overdue = np.array([space - path[-1] for path in paths]) + 2 * rng.random(PATHS)
        for path in np.argsort(-overdue)[: PATHS - np.searchsorted(falls, space, side="right")]:
            paths[path].append(space)
    board = tuple((*path, RENDEZVOUS) for path in paths)
    return board if fits(board) else None


def nudged(board: Board, rng: np.random.Generator) -> Board:
    """The board with one space's safety passed from one path to another, or two paths' endings exchanged."""
    while True:
        space, (one, other) = rng.integers(1, RENDEZVOUS), rng.choice(PATHS, 2, replace=False)
        moved = {space} if rng.random() < 0.7 else set(range(space, RENDEZVOUS))
        paths, first, second = list(board), set(board[one]), set(board[other])
        paths[one] = tuple(sorted(map(int, first - moved | second & moved)))
        paths[other] = tuple(sorted(map(int, second - moved | first & moved)))
        if sorted(paths) != sorted(board) and fits(tuple(paths)):
            return tuple(paths)


def measure(board: Board, games: int, seed: int) -> tuple[np.ndarray, float]:
    """The thief's win rate on each path at a table of three, and the paths still possible after one round."""
    batch = parlour_envs.batch("diamondthief", games, seed, autoreset=False, copy=False, board=board)
    agent, rng = parlour_agents.load("heuristic", "diamondthief"), np.random.default_rng(seed)
    batch.reset()
    actions, possible = np.arange(games) % PATHS, np.zeros(games)
    while not (step := batch.step(actions)).terminated.all() and not step.truncated.any():
        first_round = batch.tables["throws"][:, THIEF] == 1
        possible[first_round] = np.bitwise_count(batch.tables["possible"][first_round])
        playing = ~step.terminated
        actions[playing] = agent.act(step.observation[playing, 0], step.action_mask[playing, 0], rng)
    return (batch.standing()[:, THIEF] > 0).reshape(-1, PATHS).mean(axis=0), float(possible.mean())


def fault(board: Board, games: int, seed: int) -> float:
    wins, possible = measure(board, games, seed)
    return abs(wins.mean() - AIM) / 2 + np.ptp(wins) + 0.05 * max(0, 3 - possible)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--boards", type=int, default=40)
    arguments, board = parser.parse_args(), BOARD
    if not arguments.check:
        rng, boards = np.random.default_rng(0), []
        while len(boards) < arguments.boards:
            boards += filter(None, [draw_board(rng)])
        board = min(boards, key=lambda board: fault(board, 3000, 1))
        least = fault(board, 12_000, 2)
        for _ in range(2 * arguments.boards):
            trial = nudged(board, rng)
            if fault(trial, 2400, 1) < least + 0.06 and (found := fault(trial, 12_000, 2)) < least:
                board, least = trial, found
    wins, possible = measure(board, 120_000, 3)
    print(*board, sep=",\n")
    print(f"The thief wins {wins.mean():.1%}; by path:", ", ".join(f"{rate:.1%}" for rate in wins))
    print(f"Paths still possible after the first round: {possible:.1f}")


if __name__ == "__main__":
    main()
