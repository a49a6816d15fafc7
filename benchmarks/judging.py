"""Measure judged matches, reviews and recording, and write the tables in docs/results/judging.md.

It takes about 40 minutes on one core.
"""

import argparse
import dataclasses
import itertools
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import binomtest
from timing import machine, write_results

import parlour_envs
from parlour_agents import Lineup, UntrainedRules, load, match, record, review, review_games
from parlour_agents.evaluation.duplicate import Scores, deal_seeds, match_options, play_duplicate
from parlour_agents.evaluation.statistics import estimate
from parlour_agents.formats.tables import as_markdown
from parlour_agents.solving.algorithms import counterfactual_values, terminal_values_against
from parlour_agents.solving.policy_tables import policy_of
from parlour_agents.solving.sequence_form import tree_of
from parlour_agents.solving.solvers import Solver
from parlour_envs.envs.replays import replay_steps
from parlour_envs.seating.actors import seat_handles
from parlour_envs.trees.walking import tree_options

TWO = {"num_players": 2}
ONE_DEAL = {"deals": 1}
# The game, its options, the deals to judge, and the judging time. The longest games get less time than the default.
WORTH: list[tuple[str, dict[str, Any], int, float | None]] = [
    ("gofish", TWO, 200, None),
    ("authors", {}, 30, None),
    ("tuxedo", {}, 30, None),
    ("ginpoker", {}, 300, None),
    ("diamondclub", {}, 80, None),
    ("diamondthief", {}, 30, None),
    ("donkey", {}, 20, 2),
    ("pig", {}, 20, 2),
    ("spoons", {}, 20, None),
    ("myshipsails", {}, 200, None),
    ("slapjack", {}, 30, None),
    ("snap", {}, 20, 5),
]
COVERAGE: list[tuple[str, dict[str, Any], float | None]] = [
    ("gofish", TWO, 1),
    ("ginpoker", {}, None),
    ("myshipsails", {}, None),
]
SHORT_MATCHES, SHORT_DEALS = 200, 10
# The game, its options, and the number of games to review for each agent.
ORDERING: list[tuple[str, dict[str, Any], int]] = [
    ("gofish", TWO, 60),
    ("authors", {}, 24),
    ("tuxedo", ONE_DEAL, 24),
    ("oldmaid", {}, 12),
    ("diamondclub", {}, 32),
    ("slapjack", {}, 4),
    ("snap", {}, 4),
]
SMALL_GO_FISH = {"num_players": 2, "ranks": 3, "hand": 3}


def title(game: str, options: dict[str, Any]) -> str:
    return parlour_envs.find_game(game).title + "".join(f", {name}={value}" for name, value in options.items())


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """The result of a call, and the seconds of processor time that it took."""
    began = time.process_time()
    return work(*arguments, **keywords), time.process_time() - began


def plain_scores(
    game: str, options: dict[str, Any], deals: int, agent: str = "heuristic", field: str = "ppo"
) -> Scores:
    rules = match_options(parlour_envs.find_game(game), options)
    return play_duplicate(load(agent, game), load(field, game), rules, deal_seeds(deals, "plain"))


def worth_of_a_game(plain: np.ndarray, judged: np.ndarray, many_games: np.ndarray) -> float:
    """How many plain games one judged game is worth. `plain` and `judged` are both results of the same few deals.

    A few deals may happen to vary more or less than usual. Their plain results show by how much, since the variance of
    those is known from many games, and a regression removes that part of the error.
    """
    plain_squares, judged_squares = (np.square(each - many_games.mean()) for each in (plain, judged))
    slope = max(0, np.polyfit(plain_squares, judged_squares, 1)[0])
    variance = judged_squares.mean() - slope * (plain_squares.mean() - many_games.mean(axis=1).var())
    return float(many_games.var(axis=0).mean() / (many_games.shape[1] * variance))


def worth() -> str:
    rows = [["Game", "Deals", "Milliseconds a move", "Duplicate play alone", "Judged (95% interval)"]]
    rng = np.random.default_rng(0)
    for game, options, deals, milliseconds in WORTH:
        many = plain_scores(game, options, 2000).payoffs
        match(game, ["heuristic", "ppo"], 2, options=options, judged=True, judging_time=0.01)  # This compiles.
        result, seconds = timed(
            match, game, ["heuristic", "ppo"], deals, options=options, judged=True, judging_time=milliseconds
        )
        plain, judged = result.judged.payoffs.mean(axis=1), result.judged.scores
        resampled = [
            worth_of_a_game(plain[each], judged[each], many) for each in rng.integers(deals, size=(1000, deals))
        ]
        low, high = np.quantile(resampled, [0.025, 0.975])
        duplicate = many.var(axis=0).mean() / (many.shape[1] * many.mean(axis=1).var())
        each_move = 1000 * seconds / result.offences["heuristic"].decisions
        found = f"{worth_of_a_game(plain, judged, many):.1f} ({low:.1f} to {high:.1f})"
        rows.append([title(game, options), str(deals), f"{each_move:.1f}", f"{duplicate:.1f}", found])
        print(rows[-1], f"judged {result.payoffs['heuristic']}, plain {estimate(many)}", flush=True)
    return as_markdown(rows)


def coverage() -> str:
    rows = [["Game", "True payoff", "Mean of the judged matches", "Intervals that hold the true payoff"]]
    for game, options, milliseconds in COVERAGE:
        truth = estimate(plain_scores(game, options, 100_000).payoffs)
        agents = [load("heuristic", game), load("ppo", game)]
        found = []
        for seed in range(SHORT_MATCHES):
            result = match(game, agents, SHORT_DEALS, seed, options, judged=True, judging_time=milliseconds)
            found.append(result.payoffs["heuristic"])
        holding = sum(each.low <= truth.mean <= each.high for each in found)
        low, high = binomtest(holding, SHORT_MATCHES).proportion_ci()
        mean = estimate(np.array([[each.mean] for each in found]))
        rows.append(
            [title(game, options), str(truth), str(mean), f"{holding / SHORT_MATCHES:.1%} ({low:.0%} to {high:.0%})"]
        )
        print(rows[-1], flush=True)
    return as_markdown(rows)


def games_against_a_table(
    game: str, options: dict[str, Any], agent: str, field: str, count: int
) -> list[dict[str, Any]]:
    """Replays in which `agent`, called "reviewed", takes each seat equally often."""
    players = parlour_envs.find_game(game).configure(options).num_players
    replays = []
    for seat in range(players):
        lineup = Lineup(*(agent if each == seat else field for each in range(players)))
        games = record(game, lineup, count // players, seed=seat, options=options)
        names = ["reviewed" if each == seat else field for each in range(players)]
        replays += [games.replay(number) | {"players": names} for number in range(games.num_games)]
    return replays


def ordering() -> str:
    rows = [["Game", "Agent", "Games reviewed", "Mean cost of a move", "Payoff in a match"]]
    for game, options, count in ORDERING:
        agents = ["random", "heuristic"] if game == "oldmaid" else ["random", "heuristic", "ppo"]
        for agent in agents:
            replays = games_against_a_table(game, options, agent, agents[-1], count)
            mean, low, high = review_games(replays, agent="reviewed").mean_loss
            payoff = estimate(plain_scores(game, options, 1000, agent, agents[-1]).payoffs)
            name = title(game, options) if agent == "random" else ""
            rows.append([name, agent, str(count), f"{mean:.4f} ({low:.4f} to {high:.4f})", str(payoff)])
            print(rows[-1], flush=True)
    return as_markdown(rows)


def pay_everyone_one(table: Any, payoffs: Any) -> None:
    for seat in range(table.players):
        payoffs[seat] = 1.0


def exact_action_values() -> Solver:
    """A lookup of each action's exact value at each information state, when `ppo` plays every seat."""
    game = parlour_envs.find_game("gofish")
    options = tree_options(game.configure(SMALL_GO_FISH))
    tree = tree_of(game, options)
    policy, _ = policy_of(tree, load("ppo", game), 1, np.random.default_rng(0))
    # A counterfactual value is weighted by the chance of reaching its state. With payoffs of 1, it is that chance.
    same_tree = tree_of(dataclasses.replace(game, standing=pay_everyone_one, zero_sum=False), options)
    assert np.array_equal(tree.parents, same_tree.parents)
    weighted, chances = (
        counterfactual_values(each, terminal_values_against(each, policy), policy) for each in (tree, same_tree)
    )
    lookup = Solver(game, 0)
    lookup.adopt(tree, weighted / np.maximum(chances, 1e-300))
    return lookup


def exact() -> str:
    lookup = exact_action_values()
    replays = games_against_a_table("gofish", SMALL_GO_FISH, "random", "ppo", 200)
    found = []
    for replay, reviewed in zip(replays, review_games(replays, agent="reviewed").reviews, strict=True):
        moves = {move.step: move for move in reviewed.moves}
        for step, env in enumerate(replay_steps(replay)):
            if step in moves:
                move = moves[step]
                seen = env.observe(reviewed.seat)
                handles = seat_handles(env, reviewed.seat, "")
                values = lookup.probabilities(seen["observation"][None], seen["action_mask"][None], handles)[0]
                regret = values[seen["action_mask"] != 0].max() - values[move.action]
                found.append((*move.cost, values[move.best] - values[move.action], regret, move.is_mistake))
    loss, low, high, true_gain, regret, flagged = np.array(found).T
    measured = low < high
    large = regret > 0.1
    holding = (low <= true_gain) & (true_gain <= high)
    return as_markdown(
        [
            ["Measure", "Result"],
            ["moves reviewed", f"{len(loss):,}"],
            ["correlation of the review's cost with the exact cost", f"{np.corrcoef(loss, regret)[0, 1]:.2f}"],
            ["mean cost: by the review, and exactly", f"{loss.mean():.3f} and {regret.mean():.3f}"],
            ["mean size of the difference between them", f"{abs(loss - regret).mean():.3f}"],
            [
                "intervals that hold the exact gain of the suggested move",
                f"{holding[measured].mean():.0%} of {measured.sum()}",
            ],
            [
                "mistakes whose suggested move is really better",
                f"{(true_gain[flagged == 1] > 0).mean():.0%} of {flagged.sum():.0f}",
            ],
            [
                "moves that really cost over 0.1 and are called mistakes",
                f"{flagged[large].mean():.0%} of {large.sum()}",
            ],
        ]
    )


def speed() -> str:
    rows = [["Job", "Seconds", "Notes"]]
    for game, options in (("gofish", {}), ("tuxedo", ONE_DEAL)):
        games = record(game, Lineup(*itertools.repeat("heuristic", 3 if game == "gofish" else 2)), 11, options=options)
        _, *seconds = (timed(review, games.replay(number))[1] for number in range(games.num_games))
        rows.append(
            [
                f"review one seat of {title(game, options)}",
                f"{np.median(seconds):.1f}",
                f"the slowest of 10 took {max(seconds):.1f}",
            ]
        )
    count = int(1.01e6 * 2000 / len(record("gofish", "ppo", 2000)))
    games, seconds = timed(record, "gofish", "ppo", count)
    rows_made = len(games)
    del games
    tracemalloc.start()
    games = record("gofish", "ppo", count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(each.nbytes for each in vars(games).values() if isinstance(each, np.ndarray))
    memory = f"its arrays take {size / 1e6:.0f} MB, and the peak was {peak / 1e6:.0f} MB"
    rows.append([f"record {rows_made:,} decisions of ppo in Go Fish", f"{seconds:.1f}", memory])
    return f"{as_markdown(rows)}\n{machine('numpy', 'numba')}"


PARTS = {part.__name__: part for part in (worth, coverage, ordering, exact, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run only these parts")
    warnings.simplefilter("ignore", UntrainedRules)
    for part in parser.parse_args().only:
        write_results("judging.md", {part: PARTS[part]()})
