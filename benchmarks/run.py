"""Time Parlour beside other libraries, and write the tables and the chart in docs/results/speed.md.

Install the other libraries with `pip install -e ".[train]" --group peers`. Run nothing else on the machine meanwhile.
"""

import argparse

import ours
import peers
from matplotlib.figure import Figure
from timing import DOCS, machine, one_core, rates, write_results

from parlour_agents.formats.tables import as_markdown
from parlour_envs import GAMES

FAST_SPIEL = "OpenSpiel go_fish, fastest"
PLAIN_SPIEL = "OpenSpiel go_fish, plain"
LEDUC = "PettingZoo leduc_holdem_v4"
PGX = "Pgx leduc_holdem"
SMALL, LARGE = 1024, 100_000  # games in a batch
PACKAGES = ("numba", "numpy", "open-spiel", "pettingzoo", "rlcard", "pgx", "jax", "torch", "sb3-contrib")
Figures = dict[str, float]


def fastest_pgx_batch(seconds: float) -> int:
    works = {str(size): peers.pgx_leduc(size)[0] for size in (256, 1024, 4096, 16_384)}
    by_size = rates(works, seconds, rounds=3)
    return int(max(by_size, key=by_size.__getitem__))


def measure_side_by_side(seconds: float) -> tuple[Figures, dict[str, int]]:
    """The rates that are compared with each other, and the size of each other library's observation."""
    pgx_batch = fastest_pgx_batch(seconds)
    others = {
        FAST_SPIEL: peers.open_spiel(),
        PLAIN_SPIEL: peers.open_spiel_plainly(),
        LEDUC: peers.pettingzoo_classic("leduc_holdem_v4"),
        "PettingZoo texas_holdem_v4": peers.pettingzoo_classic("texas_holdem_v4"),
        "RLCard leduc-holdem": peers.rlcard_game("leduc-holdem"),
        "RLCard uno": peers.rlcard_game("uno"),
        PGX: peers.pgx_leduc(pgx_batch),
    }
    works = {name: work for name, (work, _) in others.items()}
    works["playouts"], our_moves = ours.playouts()
    works["spiel playouts"], spiel_moves = peers.open_spiel_playouts()
    works["two-player batch"] = ours.batch("gofish", num_players=2)
    works["two-player env"] = ours.single("gofish", num_players=2)
    works["tuxedo unforced"] = ours.batch("tuxedo", skip_forced=True)
    works["events"] = ours.batch("gofish", events=64)
    for name in GAMES:
        works[f"{name} batch"] = ours.batch(name)
        works[f"{name} env"] = ours.single(name)
    figures = rates(works, seconds) | {"pgx batch": pgx_batch, "moves": our_moves, "spiel moves": spiel_moves}
    return figures, {name: size for name, (_, size) in others.items()}


def measure_reused_arrays(seconds: float) -> Figures:
    """Each game's rate with `copy=False`, and the rate of only filling the same arrays."""
    figures: Figures = {}
    for name in GAMES:
        for size in (SMALL, LARGE):
            works = {
                f"{name} {size}": ours.batch(name, size, copy=False),
                f"{name} fill {size}": ours.filling(name, size),
            }
            figures |= rates(works, seconds, rounds=3)
    return figures


def measure(seconds: float) -> tuple[Figures, dict[str, int]]:
    """Every figure, and the size of each other library's observation."""
    with one_core():
        figures, sizes = measure_side_by_side(seconds)
        figures |= measure_reused_arrays(seconds)
        figures["train"] = ours.training(2_000_000)
        figures["leduc train"] = peers.leduc_training(6144)
    threaded = {f"threads {n}": ours.batch("gofish", LARGE, threads=n, copy=False, num_players=2) for n in (1, 2)}
    figures |= rates(threaded, 2 * seconds)
    figures["memory"] = ours.memory_ratio()
    return figures, sizes


def per_second(rate: float) -> str:
    return f"{rate / 1e6:.2f} M" if rate >= 1e6 else f"{rate / 1e3:.1f} k"


def ratios_table(figures: Figures) -> str:
    def slowest(form: str, names: list[str]) -> float:
        return min(figures[f"{name} {form}"] for name in names)

    simultaneous = [name for name, game in GAMES.items() if game.simultaneous]
    turn_based = [name for name in GAMES if name not in simultaneous]
    all_but_tuxedo = [name for name in GAMES if name != "tuxedo"]
    comparisons = [
        ("two-player Go Fish, batch", figures["two-player batch"], FAST_SPIEL),
        ("two-player Go Fish, batch", figures["two-player batch"], PLAIN_SPIEL),
        ("two-player Go Fish, single env", figures["two-player env"], FAST_SPIEL),
        ("two-player Go Fish, single env", figures["two-player env"], LEDUC),
        ("slowest turn-based game, batch", slowest("batch", turn_based), FAST_SPIEL),
        ("slowest simultaneous game, batch", slowest("batch", simultaneous), FAST_SPIEL),
        ("Tuxedo, batch with skip_forced=True", figures["tuxedo unforced"], PGX),
        ("slowest game except Tuxedo, batch", slowest("batch", all_but_tuxedo), PGX),
        ("slowest game, single env", slowest("env", list(GAMES)), LEDUC),
    ]
    ratios = [(mine, peer, rate / figures[peer]) for mine, rate, peer in comparisons]
    ratios.append(("Go Fish, whole playouts", "OpenSpiel's C++ loop", figures["playouts"] / figures["spiel playouts"]))
    ratios.append(("training in Go Fish", "MaskablePPO on Leduc", figures["train"] / figures["leduc train"]))
    rows = [[mine, peer, f"{ratio:.2f}"] for mine, peer, ratio in ratios]
    return as_markdown([["Parlour", "Other library", "Times as fast"], *rows])


def games_table(figures: Figures) -> str:
    rows = [["Game", "Observation size", "Batch of 1,024", "Single env"]]
    for name, game in GAMES.items():
        batch, single = figures[f"{name} batch"], figures[f"{name} env"]
        rows.append([game.title, str(game.layout.size), per_second(batch), per_second(single)])
    return as_markdown(rows)


def reused_table(figures: Figures) -> str:
    rows = [["Game", "Batch of 1,024", "Share of limit", "Batch of 100,000", "Share of limit"]]
    for name, game in GAMES.items():
        row = [game.title]
        for size in (SMALL, LARGE):
            rate, limit = figures[f"{name} {size}"], figures[f"{name} fill {size}"]
            row += [per_second(rate), f"{rate / limit:.0%}"]
        rows.append(row)
    return as_markdown(rows)


def peers_table(figures: Figures, sizes: dict[str, int]) -> str:
    rows = [[name, size, per_second(figures[name])] for name, size in sizes.items()]
    table = as_markdown([["Library and game", "Observation size", "Decisions a second"], *rows])
    return f"{table}\nPgx was fastest with a batch of {figures['pgx batch']:,}.\n"


def other_measurements(figures: Figures) -> str:
    measurements = [
        ("two-player Go Fish, batch", "two-player batch", "decisions"),
        ("two-player Go Fish, single env", "two-player env", "decisions"),
        ("100,000 games of two-player Go Fish, one thread", "threads 1", "decisions"),
        ("100,000 games of two-player Go Fish, two threads", "threads 2", "decisions"),
        ("Go Fish, batch with events=64", "events", "decisions"),
        ("Tuxedo, batch with skip_forced=True", "tuxedo unforced", "decisions"),
        ("Go Fish, whole playouts", "playouts", "games"),
        ("Go Fish, whole playouts in OpenSpiel's C++ loop", "spiel playouts", "games"),
        ("training in Go Fish", "train", "steps"),
        ("training MaskablePPO on Leduc", "leduc train", "steps"),
    ]
    rows = [[title, f"{per_second(figures[key])} {unit}"] for title, key, unit in measurements]
    return f"""{as_markdown([["Measurement", "In one second"], *rows])}
- A playout averages {figures["moves"]:.1f} moves in Parlour, and {figures["spiel moves"]:.1f} in OpenSpiel.
- At its peak, a batch of 100,000 games of Go Fish uses {figures["memory"]:.2f} times the memory of its states and \
outputs.
"""


def report(figures: Figures, sizes: dict[str, int]) -> dict[str, str]:
    return {
        "ratios": ratios_table(figures),
        "games": games_table(figures),
        "peers": peers_table(figures, sizes),
        "reused": reused_table(figures),
        "other": other_measurements(figures),
        "machine": machine(*PACKAGES),
    }


def draw_chart(figures: Figures, peer_names: list[str]) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplots()
    titles = [game.title for game in GAMES.values()]
    axes.barh(titles, [figures[f"{name} batch"] for name in GAMES], color="#17503a", label="Parlour, batch of 1,024")
    axes.barh(titles, [figures[f"{name} env"] for name in GAMES], 0.4, color="#ffd257", label="Parlour, single env")
    axes.barh(peer_names, [figures[name] for name in peer_names], color="#9aa39f", label="peers")
    axes.set(xscale="log", xlabel="real decisions a second, on one core")
    axes.invert_yaxis()
    axes.legend(loc="upper center", bbox_to_anchor=(0.4, 1.07), ncols=3, frameon=False)
    figure.savefig(DOCS / "pictures/performance.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of each timing")
    figures, sizes = measure(parser.parse_args().seconds)
    write_results("speed.md", report(figures, sizes))
    draw_chart(figures, list(sizes))


if __name__ == "__main__":
    main()
