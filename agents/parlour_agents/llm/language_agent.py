"""An agent that asks a language model for each move."""

import dataclasses
import json
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.llm.endpoint import Endpoint, LlmSettings, Messages, Reply
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle
from parlour_envs.text.moves import offered

LLM_PREFIX = "llm:"
ATTEMPTS = 2  # After this many bad replies, the move is random.
TRANSCRIPT_FORMAT = 1


@dataclass
class Usage:
    """Counts a language model's moves, replies and tokens. A match has one for each model, in `Match.usage`.

    A reply is reused when it is found on disk, or when duplicate games of one deal reach the same prompt. A reused
    reply costs nothing, but it is included in every count, so that the counts do not depend on the cache. Two `Usage`
    objects can be added.

    Attributes:
        moves: The moves that the model was asked for. A move of several actions, such as a capture, counts once.
        replies: The replies to those requests. After a bad reply the model is asked again, so a move can have two.
        kept: The replies that were reused, and so were not paid for again.
        bad_replies: The replies that were empty, were cut off, were refusals, or held no legal move.
        random_moves: The moves that were made at random, because both replies were bad.
        prompt_tokens: The tokens in all the prompts, as the endpoint counted them.
        completion_tokens: The tokens in all the replies, as the endpoint counted them.
    """

    moves: int = 0
    replies: int = 0
    kept: int = 0
    bad_replies: int = 0
    random_moves: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def bad_share(self) -> float:
        """The fraction of the replies that were bad, or 0 if there were no replies."""
        return self.bad_replies / max(1, self.replies)

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)
        return Usage(*(first + second for first, second in pairs))

    def __str__(self) -> str:
        return (
            f"{self.replies:,} replies ({self.kept:,} reused), of which {self.bad_share:.1%} were bad, so "
            f"{self.random_moves:,} of its {self.moves:,} moves were random. The prompts took {self.prompt_tokens:,} "
            f"tokens, and the replies took {self.completion_tokens:,}"
        )


class Exchange(NamedTuple):
    """One request, its reply, and the move that the reply held."""

    seat: SeatHandle
    step: int
    messages: Messages
    reply: Reply
    fault: str
    actions: list[int]

    def as_json(self) -> dict[str, Any]:
        """Return a line of the transcript. Call this when the game is over, or the payoffs will be None."""
        table = _true_table(self.seat)
        payoffs = None if table.status == PLAYING else table.payoffs[: table.players].tolist()
        return {
            "seed": str(table.seed),
            "table": self.seat._history.index,
            "seat": self.seat.name,
            "step": self.step,
            "messages": self.messages,
            "reply": self.reply.text,
            "fault": self.fault or None,
            "actions": self.actions,
            "payoff": None if payoffs is None else payoffs[self.seat._seat],
            "payoffs": payoffs,
        }


class _Chat(NamedTuple):
    """The messages that are to be sent for one seat's move."""

    seat: SeatHandle
    messages: Messages


def _true_table(seat: SeatHandle) -> Any:
    """Return the game's real table. It holds hidden cards, so nothing from it may be sent to the model."""
    return seat._history.table[0]


def _current_step(seat: SeatHandle) -> int:
    return int(_true_table(seat).steps)


def _store_move(seat: SeatHandle, actions: list[int]) -> None:
    """Keep a move in the seat's memory, with each of its actions under the step at which it is to be played."""
    seat.memory.clear()
    seat.memory.update(enumerate(actions, _current_step(seat)))


class LanguageAgent(Agent):
    """Sends each seat's prompt to a model, and plays the move in the reply.

    After a bad reply, the agent tells the model what was wrong and asks again. After a second bad reply, it plays at
    random. `usage` counts all of this. While `exchanges` is a list, each request and its reply are added to that list.
    """

    remembers = True

    def __init__(
        self, game: Game, model: str, seed: int | None = None, settings: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(game, seed)
        if not model.strip():
            raise InputError(f"Name a model after {LLM_PREFIX}, by the name that its endpoint uses.")
        self.name = LLM_PREFIX + model
        self.endpoint = Endpoint(model.strip(), LlmSettings.parse(settings or {}, "setting of a language model"))
        self.usage = Usage()
        self.exchanges: list[Exchange] | None = None

    def act(
        self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Sequence[SeatHandle] | None = None
    ) -> Ints:
        if seats is None or len(seats) != len(masks):
            raise InputError(f"{self.name} needs `seats=`, one for each row: use choose(env, seat).")
        seats = list(seats)
        chats = []
        for seat, mask in zip(seats, masks, strict=True):
            # A move of several actions is asked for only once, so this step's action may be in the memory already.
            stored_action = seat.memory.get(_current_step(seat))
            if stored_action is None or not mask[stored_action]:
                chats.append(_Chat(seat, [{"role": "user", "content": seat.prompt()}]))
        self.usage.moves += len(chats)
        for _ in range(ATTEMPTS):
            chats = self._ask_for_moves(chats)
        for seat, _ in chats:
            moves = list(offered(self.game, _true_table(seat), seat._seat).values())
            _store_move(seat, moves[rng.integers(len(moves))])
            self.usage.random_moves += 1
        return np.array([seat.memory[_current_step(seat)] for seat in seats], np.int64)

    def _ask_for_moves(self, chats: list[_Chat]) -> list[_Chat]:
        """Send the chats, and store the move from each good reply. Return the chats that must be tried again."""
        retries = []
        for (seat, messages), reply in zip(chats, self._replies(chats), strict=True):
            actions, fault = _parse_reply(seat, reply)
            self.usage += Usage(
                replies=1,
                kept=1 if reply.was_reused else 0,
                bad_replies=1 if fault else 0,
                prompt_tokens=reply.prompt_tokens,
                completion_tokens=reply.completion_tokens,
            )
            if self.exchanges is not None:
                self.exchanges.append(Exchange(seat, _current_step(seat), messages, reply, fault, actions))
            if fault:
                retries.append(_Chat(seat, _with_correction(messages, reply, fault)))
            else:
                _store_move(seat, actions)
        return retries

    def _replies(self, chats: list[_Chat]) -> list[Reply]:
        """Return a reply to each chat. Duplicate games of one deal share a request if their messages are the same."""
        keys = []
        requests = {}
        for seat, messages in chats:
            deal_seed = int(_true_table(seat).seed)
            key = (json.dumps(messages), deal_seed)
            keys.append(key)
            requests[key] = (messages, deal_seed)
        reply_to = dict(zip(requests, self._send_concurrently(list(requests.values())), strict=True))
        replies = []
        for key in keys:
            replies.append(reply_to[key])
            reply_to[key] = reply_to[key]._replace(was_reused=True)
        return replies

    def _send_concurrently(self, requests: list[tuple[Messages, int]]) -> list[Reply]:
        """Send the requests from several threads. After the first failure, send no more, and raise that failure."""
        _ = self.endpoint.client  # Make the client here, so that the threads share it.
        failed = threading.Event()

        def send(messages: Messages, deal_seed: int) -> Any:
            try:
                return None if failed.is_set() else self.endpoint.reply(messages, deal_seed)
            except BaseException:
                failed.set()
                raise

        pool = ThreadPoolExecutor(self.endpoint.settings.concurrency)
        try:
            futures = [pool.submit(send, *request) for request in requests]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            pool.shutdown(cancel_futures=True)  # This waits for the open requests, so that their replies are cached.
        return [future.result() for future in futures if not future.cancelled()]


def _parse_reply(seat: SeatHandle, reply: Reply) -> tuple[list[int], str]:
    """Return the actions of the move in a reply, and what was wrong with the reply. One of the two is empty."""
    if reply.fault:
        return [], reply.fault
    try:
        return seat.parse(reply.text), ""
    except ValueError as refusal:  # The parser of a user's own game may raise a plain ValueError.
        return [], str(refusal)


def _with_correction(messages: Messages, reply: Reply, fault: str) -> Messages:
    """Continue a chat after a bad reply. Paid replies are cached under these exact words, so do not change them."""
    correction = f"{fault} Answer again, and end with one of your legal moves in square brackets."
    return [*messages, {"role": "assistant", "content": reply.text or "..."}, {"role": "user", "content": correction}]
