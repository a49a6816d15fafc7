"""Measure Parlour beside its peers in one run, and write the tables and chart of docs/performance.md.

Install the peers with `pip install -e ".[train]" --group peers`, and run nothing else meanwhile.
"""

import argparse

import ours
import peers
from matplotlib.figure import Figure
from timing import DOCS, machine, one_core, rates, write_results

from parlour_agents.formats.tables import as_markdown
from parlour_envs import GAMES

SPIEL, LEDUC, PGX = "OpenSpiel go_fish, fastest", "PettingZoo leduc_holdem_v4", "Pgx leduc_holdem"
PLAIN_SPIEL = "OpenSpiel go_fish, plain"
LARGE = 100_000
PACKAGES = ("numba", "numpy", "open-spiel", "pettingzoo", "rlcard", "pgx", "jax", "torch", "sb3-contrib")


def per_second(rate: float) -> str:
    return f"{rate / 1e6:.2f} M" if rate >= 1e6 else f"{rate / 1e3:.1f} k"


def measure(seconds: float) -> tuple[dict[str, float], dict[str, int]]:
    """Every rate, and the size of each peer's observation."""
    with one_core():
        by_size = rates({str(size): peers.pgx_leduc(size)[0] for size in (256, 1024, 4096, 16_384)}, seconds, 3)
        best = int(max(by_size, key=by_size.__getitem__))
        others = {
            SPIEL: peers.open_spiel(),
            PLAIN_SPIEL: peers.open_spiel_plainly(),
            LEDUC: peers.pettingzoo_classic("leduc_holdem_v4"),
            "PettingZoo texas_holdem_v4": peers.pettingzoo_classic("texas_holdem_v4"),
            "RLCard leduc-holdem": peers.rlcard_game("leduc-holdem"),
            "RLCard uno": peers.rlcard_game("uno"),
            PGX: peers.pgx_leduc(best),
        }
        (mine, my_moves), (theirs, their_moves) = ours.playouts(), peers.open_spiel_playouts()
        works = {name: work for name, (work, _) in others.items()} | {"playouts": mine, "spiel playouts": theirs}
        works |= {"pair batch": ours.batch("gofish", num_players=2), "pair env": ours.single("gofish", num_players=2)}
        works["tuxedo unforced"] = ours.batch("tuxedo", skip_forced=True)
        works["events"] = ours.batch("gofish", events=64)
        for name in GAMES:
            works |= {f"{name} batch": ours.batch(name), f"{name} env": ours.single(name)}
        found = rates(works, seconds) | {"pgx size": best, "moves": my_moves, "spiel moves": their_moves}
        for name in GAMES:
            for size in (1024, LARGE):
                pair = {
                    f"{name} {size}": ours.batch(name, size, copy=False),
                    f"{name} fill {size}": ours.filling(name, size),
                }
                found |= rates(pair, seconds, 3)
        found["train"] = ours.training(2_000_000)
        found["leduc train"] = peers.leduc_training(6144)
    threaded = {f"threads {n}": ours.batch("gofish", LARGE, threads=n, copy=False, num_players=2) for n in (1, 2)}
    found |= rates(threaded, 2 * seconds) | {"start": ours.seconds_to_first_step(), "memory": ours.memory_ratio()}
    return found, {name: size for name, (_, size) in others.items()}


def targets(found: dict[str, float]) -> list[list[str]]:
    def slowest(kind: str, names: list[str]) -> float:
        return min(found[f"{name} {kind}"] for name in names)

    together = [name for name, game in GAMES.items() if game.simultaneous]
    in_turn = [name for name in GAMES if name not in together]
    checks = [
        ("two-player Go Fish, batch", found["pair batch"], SPIEL, found[SPIEL], 60),
        ("two-player Go Fish, batch", found["pair batch"], PLAIN_SPIEL, found[PLAIN_SPIEL], 60),
        ("two-player Go Fish, env()", found["pair env"], SPIEL, found[SPIEL], 1.5),
        ("two-player Go Fish, env()", found["pair env"], LEDUC, found[LEDUC], 20),
        ("Go Fish, whole playouts", found["playouts"], "OpenSpiel's C++ loop", found["spiel playouts"], 5),
        ("slowest turn-based game, batch", slowest("batch", in_turn), SPIEL, found[SPIEL], 10),
        ("slowest simultaneous game, batch", slowest("batch", together), SPIEL, found[SPIEL], 20),
        ("Tuxedo, batch with skip_forced=True", found["tuxedo unforced"], PGX, found[PGX], 1),
        (
            "slowest other game, batch",
            slowest("batch", list(GAMES.keys() - {"tuxedo"})),
            PGX,
            found[PGX],
            1,
        ),
        ("slowest game, single env", slowest("env", list(GAMES)), LEDUC, found[LEDUC], 10),
        ("Go Fish, batch with events=64", found["events"], "the same with none", found["gofish batch"], 0.25),
        ("100,000 games on two threads", found["threads 2"], "the same on one", found["threads 1"], 1.7),
        ("training Go Fish", found["train"], "MaskablePPO's defaults on Leduc", found["leduc train"], 10),
    ]
    return [["Parlour", "a second", "peer", "a second", "ratio", "target"]] + [
        [mine, per_second(a), peer, per_second(b), f"{a / b:.2f}", f"{goal:g}" + " (missed)" * (a < goal * b)]
        for mine, a, peer, b, goal in checks
    ]


def report(found: dict[str, float], sizes: dict[str, int]) -> str:
    games = [
        [
            "game",
            "observation",
            "batch of 1,024",
            "single env",
            "1,024, reused",
            "of limit",
            "100,000, reused",
            "of limit",
        ]
    ]
    for name, game in GAMES.items():
        row = [game.title, str(game.layout.size), per_second(found[f"{name} batch"]), per_second(found[f"{name} env"])]
        for size in (1024, LARGE):
            row += [
                per_second(found[f"{name} {size}"]),
                f"{found[f'{name} {size}'] / found[f'{name} fill {size}']:.0%}",
            ]
        games.append(row)
    others = [
        ["peer", "observation", "decisions a second"],
        *([name, size, per_second(found[name])] for name, size in sizes.items()),
    ]
    return f"""{machine(*PACKAGES)}

## Targets

{as_markdown(targets(found))}
- A playout averages {found["moves"]:.1f} moves in Parlour and {found["spiel moves"]:.1f} in OpenSpiel.
- With a warm cache, it is {found["start"]:.2f} s from starting Python to the first step.
- 100,000 games of Go Fish peak at {found["memory"]:.2f} times the memory of their states and outputs.

## Every game

![Decisions a second for each game and peer](pictures/performance.png)

{as_markdown(games)}
## Peers

{as_markdown(others)}
Pgx was fastest with a batch of {found["pgx size"]:,}.
"""


def draw(found: dict[str, float], sizes: dict[str, int]) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes, titles = figure.subplots(), [game.title for game in GAMES.values()]
    axes.barh(titles, [found[f"{name} batch"] for name in GAMES], color="#17503a", label="Parlour, batch of 1,024")
    axes.barh(titles, [found[f"{name} env"] for name in GAMES], 0.4, color="#ffd257", label="Parlour, single env")
    axes.barh(list(sizes), [found[name] for name in sizes], color="#9aa39f", label="peers")
    axes.set(xscale="log", xlabel="real decisions a second, on one core")
    axes.invert_yaxis()
    axes.legend(loc="upper center", bbox_to_anchor=(0.4, 1.07), ncols=3, frameon=False)
    figure.savefig(DOCS / "pictures/performance.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of each timing")
    found, sizes = measure(parser.parse_args().seconds)
    write_results("performance.md", __file__, report(found, sizes))
    draw(found, sizes)


if __name__ == "__main__":
    main()
