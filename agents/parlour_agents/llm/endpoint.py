"""An OpenAI-compatible endpoint, whose replies are kept on disk so that nothing is paid for twice."""

import contextlib
import functools
import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from parlour_agents.formats.documents import read_json
from parlour_envs.core.options import Checked, brief, option
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import ServiceUnavailable
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import cache_folder, write_atomically

REPLY_FORMAT = 1
URL, KEY = "OPENAI_BASE_URL", "OPENAI_API_KEY"
LONGEST_REPLY = 1_000_000  # characters
_SHORTEST_SECRET = 8  # a shorter key, such as `none`, stands for no key at all

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class LlmSettings(Checked):
    concurrency: int = option(8, "the most requests that are open at once", 1, 1024)
    max_tokens: int = option(2048, "the longest reply, thinking included", 1, 1_000_000)
    temperature: float | None = option(None, "by default the endpoint's own", 0, 2, float)
    timeout: float = option(120.0, "seconds to wait for a reply", 0.01, 86_400)
    retries: int = option(4, "further tries after a rate limit, a time-out or a failure of the server", 0, 100)


class Reply(NamedTuple):
    text: str
    fault: str  # why it cannot hold a move, whatever its text
    prompt_tokens: int
    completion_tokens: int
    was_kept: bool = False


def _from_environment() -> tuple[str, str]:
    url, key = (os.environ.get(name, "").strip() for name in (URL, KEY))
    if missing := [name for name, value in ((URL, url), (KEY, key)) if not value]:
        raise InputError(
            f"A language model needs {' and '.join(missing)} to be set, so nothing was sent. Give a URL such as "
            "http://127.0.0.1:8080/v1 or https://api.openai.com/v1, and its key, or any word if it needs none."
        )
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise InputError(f"{URL} must begin with http:// or https://, and name a host.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY} holds a character that a key cannot have, such as a line break or a curly quote.")
    return url.rstrip("/"), key


class Endpoint:
    """The key is read from the environment, and is held by the client alone."""

    def __init__(self, model: str, settings: LlmSettings) -> None:
        require("llm", "A language model", "openai")
        self.model, self.settings = model, settings
        self.host = urlsplit(_from_environment()[0]).netloc.rpartition("@")[2]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "client"}

    @functools.cached_property
    def client(self) -> Any:
        import openai

        url, key = _from_environment()
        # A folder that cannot be written is found out before anything is paid for.
        write_atomically(cache_folder() / "replies" / "format", str(REPLY_FORMAT))
        return openai.OpenAI(
            base_url=url, api_key=key, timeout=self.settings.timeout, max_retries=self.settings.retries
        )

    def reply(self, messages: Messages, occasion: int) -> Reply:
        """The same messages are answered once for each `occasion`, which is never sent."""
        request = {"model": self.model, "messages": messages, "max_completion_tokens": self.settings.max_tokens}
        request |= {} if self.settings.temperature is None else {"temperature": self.settings.temperature}
        name = hashlib.sha256(json.dumps([str(self.client.base_url), request, occasion]).encode()).hexdigest()
        path = cache_folder() / "replies" / name[:2] / f"{name[2:40]}.json"
        with contextlib.suppress(ValueError, KeyError, TypeError):
            kept = read_json(path)
            if kept["format"] == REPLY_FORMAT and list(map(type, kept["reply"])) == [str, str, int, int]:
                return Reply._make([*kept["reply"], True])
        reply = self._as_reply(self._send(request))
        write_atomically(path, json.dumps({"format": REPLY_FORMAT, "reply": reply[:4]}))
        return reply

    def _without_key(self, text: str) -> str:
        key = self.client.api_key
        return text.replace(key, "(the key)") if len(key) >= _SHORTEST_SECRET else text

    def _failure(self, what: str, said: object = "") -> ServiceUnavailable:
        more = f" It said: {' '.join(self._without_key(str(said)).split())[:300]}" if said else ""
        return ServiceUnavailable(f"The endpoint at {self.host} {what}.{more}")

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
            failure = self._failure(f"cannot be reached, {tries}. Check that it is running, and that {URL} is right")
        except openai.AuthenticationError:  # its own words may hold part of the key
            failure = self._failure(f"refused the key in {KEY}")
        except openai.RateLimitError as error:
            failure = self._failure(f"is over its rate limit or quota, {tries}. Lower concurrency, or wait", error.body)
        except openai.NotFoundError as error:
            failure = self._failure(f"has no model {brief(self.model)}, or {URL} lacks its /v1", error.body)
        except openai.APIStatusError as error:
            failure = self._failure(f"answered with the status {error.status_code}", error.body)
        except (openai.APIError, ValueError):
            failure = self._failure("did not answer with a chat completion")
        raise failure  # out here, so that it does not carry the request and its headers

    def _as_reply(self, completion: Any) -> Reply:
        try:
            choice, usage = completion.choices[0], completion.usage
            text, refusal = (
                self._without_key(each or "")[-LONGEST_REPLY:]
                for each in (choice.message.content, choice.message.refusal)
            )
            tokens = [int(getattr(usage, name, 0) or 0) for name in ("prompt_tokens", "completion_tokens")]
        except (AttributeError, TypeError, LookupError, ValueError):
            raise self._failure("did not answer with a chat completion", getattr(completion, "error", "")) from None
        fault = ""
        if refusal or choice.finish_reason == "content_filter":
            fault = "The reply was a refusal."
        elif choice.finish_reason == "length":
            fault = f"The reply was cut off at {self.settings.max_tokens:,} tokens. Be brief."
        elif not text.strip():
            fault = "The reply was empty."
        return Reply(text or refusal, fault, tokens[0], tokens[1])
