"""`record`: play whole games, and keep every decision as a row of data."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_agents.evaluation.duplicate import BLOCK, deal_seeds, labelled_rng, match_options
from parlour_agents.evaluation.run_folders import warn_if_unfinished
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.registry import find_game, is_changed_copy, stored_game
from parlour_envs.seating.batch_runner import BatchRunner
from parlour_envs.seating.lineup import Lineup, agents_in, with_num_players
from parlour_envs.seating.move_log import MoveLog
from parlour_envs.utils.checks import as_seed
from parlour_envs.utils.files import expand_home, write_atomically

RECORDING_FORMAT = 1
MOST_GAMES = 10_000_000
LARGEST_RECORDING = 64 << 30  # bytes, once its arrays are unpacked
_ROWS = ("observations", "masks", "actions", "episodes", "seats", "payoffs")
_MOVES = {"seeds": "seeds", "lengths": "lengths", "moves": "actions", "chosen": "chosen"}  # from a file's to a log's


@dataclass(frozen=True, eq=False)
class Recording:
    """The result of `record`. Each array has one row for each decision, in the order of the games and their moves.

    A move that was forced is not a decision, so it has no row. `len(recording)` is the number of rows.

    Attributes:
        observations: What the seat saw.
        masks: 1 for each of the seat's legal actions.
        actions: The action that the seat chose.
        episodes: The number of the game, counting from 0.
        seats: The seat that decided.
        payoffs: The payoff that this seat got at the end of that game.
        players: The name of the agent in each seat.
    """

    observations: Floats = field(repr=False)
    masks: Bytes = field(repr=False)
    actions: Ints = field(repr=False)
    episodes: Ints = field(repr=False)
    seats: Ints = field(repr=False)
    payoffs: Doubles = field(repr=False)
    players: list[str]
    _log: MoveLog = field(repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def game(self) -> Game:
        """The game that was played."""
        return self._log.game

    @property
    def num_games(self) -> int:
        """The number of games."""
        return len(self._log.seeds)

    def replay(self, episode: int) -> dict[str, Any]:
        """Return one of the games as a replay, for `review`, `from_replay` or a `.json` file.

        Args:
            episode: The game's number, as in `episodes`.

        Raises:
            InputError: If there is no such game.
        """
        index = Allowed("", int, 0, self.num_games - 1).check("episode", episode)
        return self._log.replay(index) | {"players": list(self.players)}

    def save(self, path: str | Path) -> None:
        """Write the recording as one compressed `.npz` file, which `numpy.load` opens without Parlour or pickle.

        Args:
            path: The file to write.

        Raises:
            InputError: If the file's name does not end in `.npz`.
        """
        file = expand_home(path)
        if file.suffix.lower() != ".npz":
            raise InputError(f"A recording is saved as an .npz file, so its name cannot be {file.name!r}.")
        about = {"game": self.game.id, "variant": is_changed_copy(self.game), "players": self.players}
        about["options"] = self._log.options.as_json()
        arrays = {name: getattr(self, name) for name in _ROWS}
        arrays |= {name: getattr(self._log, attribute) for name, attribute in _MOVES.items()}
        content = io.BytesIO()
        np.savez_compressed(content, format=RECORDING_FORMAT, about=json.dumps(about), **arrays)
        write_atomically(file, content.getvalue(), keep_links=True)

    @staticmethod
    def load(path: str | Path, game: str | Game | None = None) -> "Recording":
        """Open a file that `save` wrote.

        Args:
            path: The file.
            game: The game that was recorded, if that game is not registered.

        Raises:
            InputError: If the file is not a recording, is damaged, or unpacks to more than 64 GiB.
        """
        file = expand_home(path)
        arrays = _read_arrays(file)
        try:
            about = json.loads(str(arrays["about"]))
            found = stored_game(about["game"], game, about["variant"])
            log = MoveLog(found, found.configure(about["options"]), *(arrays[name] for name in _MOVES))
            rows = {name: arrays[name] for name in _ROWS}
            recording = Recording(**rows, players=list(about["players"]), _log=log)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{file} is damaged: {brief(str(error))} is missing or wrong.") from None
        _check_shapes(recording, file)
        return recording


def _read_arrays(file: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(file) as zipped, np.load(file) as archive:
            if "format" not in archive:
                raise InputError(f"{file} is not a recording of Parlour's: it has no 'format'.")
            if sum(each.file_size for each in zipped.infolist()) > LARGEST_RECORDING:
                raise InputError(f"{file} unpacks to more than the limit of {LARGEST_RECORDING >> 30} GiB.")
            version = np.asarray(archive["format"]).tolist()
            if version != RECORDING_FORMAT:
                raise InputError(f"{file} has format version {brief(version)}; this Parlour reads {RECORDING_FORMAT}.")
            return {name: np.asarray(array) for name, array in archive.items()}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"{file} is damaged, or is not an .npz file: {error}") from None


def _check_shapes(recording: Recording, file: Path) -> None:
    log = recording._log
    rows = recording.actions.size
    games = log.seeds.size
    steps = int(log.lengths.sum()) if log.lengths.dtype.kind == "i" else 0
    movers = log.options.num_players if log.game.simultaneous else 1
    expected: dict[str, tuple[NDArray[Any], str, tuple[int, ...]]] = {
        "observations": (recording.observations, "f", (rows, log.game.layout.size)),
        "masks": (recording.masks, "i", (rows, log.game.actions)),
        "actions": (recording.actions, "i", (rows,)),
        "episodes": (recording.episodes, "i", (rows,)),
        "seats": (recording.seats, "i", (rows,)),
        "payoffs": (recording.payoffs, "f", (rows,)),
        "seeds": (log.seeds, "i", (games,)),
        "lengths": (log.lengths, "i", (games,)),
        "moves": (log.actions, "i", (steps, movers)),
        "chosen": (log.chosen, "b", (steps, movers)),
    }
    for name, (array, kind, shape) in expected.items():
        if array.dtype.kind != kind or array.shape != shape:
            raise InputError(f"{file} is damaged: {name!r} is {array.dtype} of shape {array.shape}, and not {shape}.")


def record(
    game: str | Game, agents: Any, games: int = 1000, seed: int = 0, options: Mapping[str, Any] | None = None
) -> Recording:
    """Play whole games, and keep each decision with the payoff that its seat finally got.

    Use a recording as data for imitation or offline RL, or to look at how an agent plays. Every game has a deal of its
    own, and the agents keep their seats.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        agents: One agent for all the seats, or a `Lineup` with an agent for each seat. An agent is anything that `load`
            takes.
        games: The number of games.
        seed: Chooses the deals and the agents' choices. The same seed gives the same recording.
        options: The game's options.

    Returns:
        The recording. Its `save` writes a file.

    Raises:
        InputError: If an argument is not valid, or if an agent raises an exception or moves illegally.
    """
    found = find_game(game)
    is_lineup = isinstance(agents, Lineup)
    if not is_lineup and isinstance(agents, list | tuple | Mapping):
        raise InputError("record takes one agent for all the seats, or a Lineup with an agent for each seat.")
    rules = match_options(found, with_num_players(options or {}, len(agents) if is_lineup else None))
    seeds = deal_seeds(Allowed("", int, 1, MOST_GAMES).check("games", games), "record", as_seed(seed))
    players = [load(agent, found) for agent in agents_in(agents)]
    for player in players:
        warn_if_unfinished(player)
    seated = np.arange(rules.num_players) if is_lineup else np.zeros(rules.num_players, np.int64)

    # Only the moves are kept at first. The number of rows is then known, so the large arrays are never copied.
    logs = []
    payoffs = []
    for first in range(0, len(seeds), BLOCK):
        block = seeds[first : first + BLOCK]
        batch = Batch(found, [rules], len(block), autoreset=False, copy=False)
        rngs = [labelled_rng("record", index, int(block[0])) for index in range(len(players))]
        runner = BatchRunner(batch, batch.reset(seeds=block), players, rngs)
        runner.seated[:] = seated
        logs.append(runner.play_and_log())
        payoffs.append(batch.standing())
    return _with_rows(logs, np.concatenate(payoffs), [players[index].name for index in seated])


def _with_rows(logs: list[MoveLog], payoffs: Doubles, players: list[str]) -> Recording:
    """Play the games again, to see what each seat saw."""
    game = logs[0].game
    parts = [np.concatenate([getattr(log, attribute) for log in logs]) for attribute in _MOVES.values()]
    whole = MoveLog(game, logs[0].options, *parts)
    actions = whole.actions[whole.chosen].astype(np.int64)
    episodes = np.arange(len(whole.seeds)).repeat(whole.lengths).repeat(whole.chosen.sum(axis=1))
    observations = np.empty((len(actions), game.layout.size), np.float32)
    masks = np.empty((len(actions), game.actions), np.int8)
    seats = np.empty(len(actions), np.int64)

    first_row = 0
    for log in logs:
        row_of = first_row + log.chosen.cumsum().reshape(log.chosen.shape) - 1
        first_row += int(log.chosen.sum())
        for _, step, games, log_rows in log.positions():
            places, movers = np.nonzero(log.chosen[log_rows])
            rows = row_of[log_rows[places], movers]
            observations[rows] = step.observation[games[places], movers]
            masks[rows] = step.action_mask[games[places], movers]
            seats[rows] = step.seat[games[places], movers]
    return Recording(observations, masks, actions, episodes, seats, payoffs[episodes, seats], players, whole)
