"""Send chats to an OpenAI-compatible endpoint, and cache the replies on disk so that nothing is paid for twice."""

import functools
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from parlour_agents.formats.documents import read_json
from parlour_envs.core.options import Checked, brief, option
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import ServiceUnavailable
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import cache_folder, write_atomically

REPLY_FORMAT = 1
URL_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLE = "OPENAI_API_KEY"
LONGEST_REPLY = 1_000_000  # In characters. The move comes last, so a longer reply loses its beginning.
_SHORTEST_SECRET = 8  # A shorter key, such as `none`, is only a placeholder, and is not hidden in replies.

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class LlmSettings(Checked):
    """The settings that a user gives as `llm={...}` or `--llm NAME=VALUE`."""

    concurrency: int = option(8, "the largest number of requests that may be open at once", 1, 1024)
    max_tokens: int = option(2048, "the most tokens in a reply, including any thinking", 1, 1_000_000)
    temperature: float | None = option(None, "the sampling temperature; by default the endpoint chooses", 0, 2, float)
    timeout: float = option(120.0, "how many seconds to wait for a reply", 0.01, 86_400)
    retries: int = option(4, "how many times to try again after a rate limit, a time-out or a server error", 0, 100)


class Reply(NamedTuple):
    text: str
    fault: str  # Why the reply cannot be used, whatever its text says. It is empty if the reply can be used.
    prompt_tokens: int
    completion_tokens: int
    was_reused: bool = False


class Endpoint:
    """One model at the endpoint that the environment variables name.

    Only `client` holds the API key, and `client` is never pickled, so the key cannot reach a file.
    """

    def __init__(self, model: str, settings: LlmSettings) -> None:
        require("llm", "A language model", "openai")
        self.model = model
        self.settings = settings
        url, _ = _url_and_key()
        self.host = urlsplit(url).netloc.rpartition("@")[2]  # Messages show this, so any password is left out.

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "client"}

    @functools.cached_property
    def client(self) -> Any:
        import openai

        url, key = _url_and_key()
        # If the cache cannot be written, find that out before anything is paid for.
        write_atomically(cache_folder() / "replies" / "format", str(REPLY_FORMAT))
        return openai.OpenAI(
            base_url=url, api_key=key, timeout=self.settings.timeout, max_retries=self.settings.retries
        )

    def reply(self, messages: Messages, deal_seed: int) -> Reply:
        """Return the model's reply, from the cache if these messages were sent before in the same deal.

        The deal's seed is a part of the cache's key only. It is never sent.
        """
        # Paid replies are stored under a hash of the request, so its keys and their order must never change.
        request = {"model": self.model, "messages": messages, "max_completion_tokens": self.settings.max_tokens}
        if self.settings.temperature is not None:
            request["temperature"] = self.settings.temperature
        digest = hashlib.sha256(json.dumps([str(self.client.base_url), request, deal_seed]).encode()).hexdigest()
        path = cache_folder() / "replies" / digest[:2] / f"{digest[2:40]}.json"
        reply = _read_cached(path)
        if reply is None:
            reply = self._parse_completion(self._send(request))
            fields = [reply.text, reply.fault, reply.prompt_tokens, reply.completion_tokens]
            write_atomically(path, json.dumps({"format": REPLY_FORMAT, "reply": fields}))
        return reply

    def _send(self, request: dict[str, Any]) -> Any:
        import openai

        tries = f"with retries={self.settings.retries}"
        try:
            return self.client.chat.completions.create(**request)
        except openai.APITimeoutError:
            failure = self._failure(
                f"gave no reply in {self.settings.timeout:g} seconds, {tries}. Raise timeout, or lower concurrency"
            )
        except openai.APIConnectionError:
            failure = self._failure(
                f"cannot be reached, {tries}. Check that it is running, and that {URL_VARIABLE} is right"
            )
        except openai.AuthenticationError:  # The endpoint's message is left out, since it may hold part of the key.
            failure = self._failure(f"refused the key in {KEY_VARIABLE}")
        except openai.RateLimitError as error:
            failure = self._failure(f"is over its rate limit or quota, {tries}. Lower concurrency, or wait", error.body)
        except openai.NotFoundError as error:
            failure = self._failure(f"has no model {brief(self.model)}, or {URL_VARIABLE} lacks its /v1", error.body)
        except openai.APIStatusError as error:
            failure = self._failure(f"answered with the status {error.status_code}", error.body)
        except (openai.APIError, ValueError):
            failure = self._failure("did not answer with a chat completion")
        # Raised inside an `except`, this would keep the original error, whose request has the key in its headers.
        raise failure

    def _parse_completion(self, completion: Any) -> Reply:
        try:
            choice = completion.choices[0]
            text = self._without_key(choice.message.content or "")[-LONGEST_REPLY:]
            refusal = self._without_key(choice.message.refusal or "")[-LONGEST_REPLY:]
            prompt_tokens = int(getattr(completion.usage, "prompt_tokens", 0) or 0)
            completion_tokens = int(getattr(completion.usage, "completion_tokens", 0) or 0)
        except (AttributeError, TypeError, LookupError, ValueError):
            raise self._failure("did not answer with a chat completion", getattr(completion, "error", "")) from None
        # A fault is sent back to the model, and so is hashed into the key of the next reply. Do not reword these.
        fault = ""
        if refusal or choice.finish_reason == "content_filter":
            fault = "The reply was a refusal."
        elif choice.finish_reason == "length":
            fault = f"The reply was cut off at {self.settings.max_tokens:,} tokens. Be brief."
        elif not text.strip():
            fault = "The reply was empty."
        return Reply(text or refusal, fault, prompt_tokens, completion_tokens)

    def _failure(self, problem: str, body: object = "") -> ServiceUnavailable:
        message = f"The endpoint at {self.host} {problem}."
        if body:
            one_line = " ".join(self._without_key(str(body)).split())
            message += f" It said: {one_line[:300]}"
        return ServiceUnavailable(message)

    def _without_key(self, text: str) -> str:
        key = self.client.api_key
        return text.replace(key, "(the key)") if len(key) >= _SHORTEST_SECRET else text


def _read_cached(path: Path) -> Reply | None:
    """Return a reply from the cache, or None if its file is missing or damaged."""
    try:
        stored = read_json(path)
        if stored["format"] != REPLY_FORMAT or [type(field) for field in stored["reply"]] != [str, str, int, int]:
            return None
    except (InputError, KeyError, TypeError):
        return None
    text, fault, prompt_tokens, completion_tokens = stored["reply"]
    return Reply(text, fault, prompt_tokens, completion_tokens, was_reused=True)


def _url_and_key() -> tuple[str, str]:
    """Read the endpoint's URL and API key from the environment, and check them."""
    url = os.environ.get(URL_VARIABLE, "").strip()
    key = os.environ.get(KEY_VARIABLE, "").strip()
    missing = [name for name, value in ((URL_VARIABLE, url), (KEY_VARIABLE, key)) if not value]
    if missing:
        raise InputError(
            f"A language model needs {' and '.join(missing)} to be set, so nothing was sent. Give a URL such as "
            "http://127.0.0.1:8080/v1 or https://api.openai.com/v1. If the endpoint needs no key, give any word."
        )
    if not _is_http_url(url):
        raise InputError(f"{URL_VARIABLE} must begin with http:// or https://, and name a host.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"{KEY_VARIABLE} holds a character that a key cannot have, such as a line break or a curly quote."
        )
    return url.rstrip("/"), key


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)
