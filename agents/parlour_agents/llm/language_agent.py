"""A language model at the table."""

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
ATTEMPTS = 2
TRANSCRIPT_FORMAT = 1


@dataclass
class Usage:
    """A reply that is reused, from disk or from a duplicate game, counts in all of these, and also as `kept`."""

    moves: int = 0
    replies: int = 0
    kept: int = 0
    bad_replies: int = 0
    random_moves: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def bad_share(self) -> float:
        return self.bad_replies / max(1, self.replies)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.replies:,} replies ({self.kept:,} reused), of which {self.bad_share:.1%} were bad, so "
            f"{self.random_moves:,} of its {self.moves:,} moves were random. They took {self.prompt_tokens:,} tokens "
            f"of prompt and {self.completion_tokens:,} of reply"
        )


class Exchange(NamedTuple):
    """One request and what came of it. Its game's payoffs are read when the game is over."""

    seat: SeatHandle
    step: int
    messages: Messages
    reply: Reply
    fault: str
    actions: list[int]

    def as_json(self) -> dict[str, Any]:
        table, number = _table(self.seat), self.seat._seat
        payoffs = None if table.status == PLAYING else table.payoffs[: table.players].tolist()
        where = {"seed": str(table.seed), "table": self.seat._record.index, "seat": self.seat.name, "step": self.step}
        said = {"messages": self.messages, "reply": self.reply.text, "fault": self.fault or None}
        return where | said | {"actions": self.actions, "payoff": payoffs and payoffs[number], "payoffs": payoffs}


def _table(seat: SeatHandle) -> Any:
    """For bookkeeping alone. Nothing from here is sent."""
    return seat._record.table[0]


class LanguageAgent(Agent):
    """It asks again after a bad reply, and after a second plays at random. `usage` counts all of that.

    While `exchanges` is a list, each request and its reply is added to it.
    """

    remembers = True

    def __init__(
        self, game: Game, model: str, seed: int | None = None, settings: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(game, seed)
        if not model.strip():
            raise InputError(f"Name a model after {LLM_PREFIX}, as its endpoint knows it.")
        self.name, self.usage = LLM_PREFIX + model, Usage()
        self.endpoint = Endpoint(model.strip(), LlmSettings.parse(settings or {}, "setting of a language model"))
        self.exchanges: list[Exchange] | None = None

    def act(
        self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Sequence[SeatHandle] | None = None
    ) -> Ints:
        if seats is None or len(seats) != len(masks):
            raise InputError(f"{self.name} needs `seats=`, one for each row: use choose(env, seat).")
        handles = list(seats)
        # A move of several steps is asked for once, and its actions wait in the memory under their steps.
        plans = (seat.memory.get(int(_table(seat).steps)) for seat in handles)
        waiting = [
            seat for seat, mask, plan in zip(handles, masks, plans, strict=True) if plan is None or not mask[plan]
        ]
        chats = [(seat, [{"role": "user", "content": seat.prompt()}]) for seat in waiting]
        self.usage.moves += len(chats)
        for _ in range(ATTEMPTS):
            answered = zip(chats, self._replies(chats), strict=True)
            chats = [(seat, again) for (seat, chat), reply in answered if (again := self._hear(seat, chat, reply))]
        for seat, _ in chats:
            moves = list(offered(self.game, _table(seat), seat._seat).values())
            self._plan(seat, moves[rng.integers(len(moves))])
            self.usage.random_moves += 1
        return np.array([seat.memory[int(_table(seat).steps)] for seat in handles], np.int64)

    def _plan(self, seat: SeatHandle, actions: list[int]) -> None:
        seat.memory.clear()
        seat.memory.update(enumerate(actions, int(_table(seat).steps)))

    def _hear(self, seat: SeatHandle, chat: Messages, reply: Reply) -> Messages | None:
        """Take the move in a reply, or else give the messages with which to ask again."""
        fault, actions = reply.fault, []
        try:
            actions = [] if fault else seat.parse(reply.text)
        except ValueError as refusal:
            fault = str(refusal)
        self.usage += Usage(0, 1, reply.was_kept, bool(fault), 0, reply.prompt_tokens, reply.completion_tokens)
        if self.exchanges is not None:
            self.exchanges.append(Exchange(seat, int(_table(seat).steps), chat, reply, fault, actions))
        if not fault:
            self._plan(seat, actions)
            return None
        correction = f"{fault} Answer again, and end with one of your legal moves in square brackets."
        return [*chat, {"role": "assistant", "content": reply.text or "..."}, {"role": "user", "content": correction}]

    def _replies(self, chats: list[tuple[SeatHandle, Messages]]) -> list[Reply]:
        """Duplicate games of one deal share the reply to a prompt that they share. Other deals get their own."""
        keys = [(json.dumps(chat), int(_table(seat).seed)) for seat, chat in chats]
        requests, failed = dict(zip(keys, (chat for _, chat in chats), strict=True)), threading.Event()
        _ = self.endpoint.client  # made here, so that the threads share one

        def ask(chat: Messages, occasion: int) -> Reply | None:
            try:
                return None if failed.is_set() else self.endpoint.reply(chat, occasion)
            except BaseException:
                failed.set()
                raise

        pool = ThreadPoolExecutor(self.endpoint.settings.concurrency)
        try:
            futures = {key: pool.submit(ask, chat, key[1]) for key, chat in requests.items()}
            wait(futures.values(), return_when=FIRST_EXCEPTION)
        finally:
            pool.shutdown(cancel_futures=True)  # it waits for those that are open, so that their replies are kept
        found: dict[Any, Any] = {key: future.result() for key, future in futures.items() if not future.cancelled()}
        replies = []
        for key in keys:
            replies.append(found[key])
            found[key] = found[key]._replace(was_kept=True)
        return replies
