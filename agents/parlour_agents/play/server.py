"""`parlour serve`: the HTTP side of the browser table."""

import base64
import hashlib
import html
import json
import mimetypes
import re
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import markdown
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from parlour_agents.formats.documents import read_text
from parlour_agents.jobs import stopping
from parlour_agents.play.browser_game import GO_ON, BrowserGame, RequestError
from parlour_agents.play.frames import Json
from parlour_agents.play.lobby import Lobby, checked_options
from parlour_agents.play.replay_page import replay_script
from parlour_envs.core.game import Game
from parlour_envs.core.teams import Teams
from parlour_envs.errors import InputError
from parlour_envs.registry import file_of
from parlour_envs.seating.actors import ServiceUnavailable

LARGEST_REQUEST = 16_384  # bytes
LARGEST_PAGE = 1 << 20  # bytes in a game's page of rules
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_CONTENT_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _CONTENT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(port: int, agents: Sequence[str], games: Sequence[str] = ()) -> None:
    """Serve these games on loopback until Ctrl-C, with these agents beside our own."""
    app = make_app(Lobby(agents, games))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Try another --port, or 0 for any.") from None
    # A reply's head and body are sent apart. Without this option, which each connection inherits, the body would wait
    # 40 ms for the head to be acknowledged. Asyncio sets the option only on a socket that names its protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Parlour is at http://127.0.0.1:{listener.getsockname()[1]}/ (Ctrl-C stops it)", flush=True)
    # In the main thread, uvicorn would hold Ctrl-C back until every request had been answered.
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    # A shell starts a background job with SIGINT ignored, so the usual handler is put back.
    with stopping.handling(signal.default_int_handler, signal.SIGINT):
        while thread.is_alive():
            thread.join(0.2)


def make_app(lobby: Lobby) -> Starlette:
    """The web app: the page's files, and the routes under `/api/` that the page calls."""
    for kind, suffix in (("javascript", ".js"), ("css", ".css"), ("html", ".html")):
        mimetypes.add_type(f"text/{kind}", suffix)  # Windows takes these from its registry, which is often wrong.

    def open_game(body: Json) -> Json:
        key, game = lobby.open(body)
        return {"id": key, **game.whole_state()}

    def teams(body: Json, game: str) -> Teams:
        found = lobby.game(game)
        return found.teams_for(found.configure(checked_options(found, body.get("options", {}))))

    def play(game: BrowserGame, body: Json) -> Json:
        return game.play(body.get("turn"), body.get("action", GO_ON), body.get("skip", False))

    def game_route(method: str, name: str, answer: Callable[[BrowserGame, Json], Any]) -> Route:
        return _game_route(lobby, method, name, answer)

    routes = [
        _route("GET", "catalogue", lambda body: lobby.catalogue()),
        _route("POST", "guide/{game}", lambda body, game: guide(lobby.game(game), body.get("options", {}))),
        _route("GET", "rules/{game}", lambda body, game: rules_html(lobby.game(game))),
        _route("POST", "teams/{game}", teams),
        _route("POST", "tables", open_game),
        # Closing does not wait for the game's lock, so that it can stop a request that is still playing.
        _route("DELETE", "games/{key}", lambda body, key: lobby.close(key)),
        game_route("GET", "table", lambda game, body: game.whole_state()),
        game_route("POST", "play", play),
        game_route("POST", "back", lambda game, body: game.take_back(body.get("turn"))),
        game_route("POST", "hint", lambda game, body: game.hint(body.get("agent"), body.get("turn", game.turn))),
        game_route("GET", "replay", lambda game, body: game.replay()),
        game_route("GET", "replay.html", lambda game, body: _page_response(game.replay_page())),
        game_route("POST", "review", lambda game, body: game.start_review()),
        game_route("GET", "review", lambda game, body: game.review_status()),
        game_route("GET", "review.html", lambda game, body: _page_response(game.review_page())),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_own_pages_only)])


def guide(game: Game, options: Any) -> Json:
    """The game's rules under these options, in a player's words. A game with no such words gets its page of rules."""
    rules = game.configure(checked_options(game, options))
    describe_rules = game.host.rules or game.briefing
    sentences = re.split(r"(?<=\.) ", describe_rules(rules)) if describe_rules else []
    house_rules = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in game.house_rules)
    return {
        "title": game.title,
        "goal": game.host.goal,
        "how": game.host.how,
        "rules": [*sentences, *game.house_rules],
        "page": False if describe_rules else rules_html(game) + house_rules,
    }


def rules_html(game: Game) -> str:
    """The game's page of the manual, from "Rules" up to "Actions" if it has those headings."""
    path = file_of(game, "page")
    if path is None:
        return f"<p>{html.escape(game.title)} has no page of rules.</p>"
    page = read_text(path, LARGEST_PAGE)
    start = max(0, page.find("## Rules"))
    return markdown.markdown(page[start:].partition("## Actions")[0], extensions=["tables"])


def _page_response(page: str) -> Response:
    """A replay's script is inline, so the content policy must allow that one script by its hash."""
    digest = base64.b64encode(hashlib.sha256(replay_script().encode()).digest()).decode()
    policy = f"{_CONTENT_POLICY}; script-src 'sha256-{digest}'"
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})


def _route(method: str, path: str, answer: Callable[..., Any]) -> Route:
    """A route whose `answer` takes the request's body, and then the path's parameters by name."""

    async def endpoint(request: Request) -> Response:
        body = await _read_body(request)
        return _as_response(await run_in_threadpool(answer, body, **request.path_params))

    return Route(f"/api/{path}", _reporting_errors(endpoint), methods=[method])


def _game_route(lobby: Lobby, method: str, name: str, answer: Callable[[BrowserGame, Json], Any]) -> Route:
    """The route `games/ID/NAME`, whose `answer` takes an open game and the body. A game takes one request at a time."""

    async def endpoint(request: Request) -> Response:
        body = await _read_body(request)
        game = lobby.find(request.path_params["key"])
        async with game.lock:
            if game.is_closed:  # It was closed while this request waited.
                raise RequestError(404, "That game is no longer open.")
            return _as_response(await run_in_threadpool(answer, game, body))

    return Route(f"/api/games/{{key}}/{name}", _reporting_errors(endpoint), methods=[method])


def _as_response(answer: Any) -> Response:
    return answer if isinstance(answer, Response) else JSONResponse(answer)


def _reporting_errors(endpoint: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    """Answer a bad request with its cause. Any other exception is our fault, and gets status 500 and a traceback."""

    async def wrapped(request: Request) -> Response:
        try:
            return await endpoint(request)
        except ClientDisconnect:
            return Response(status_code=400)  # Nobody is left to read this.
        except ServiceUnavailable as error:
            return JSONResponse({"error": str(error)}, 502)
        except RequestError as error:
            return JSONResponse({"error": str(error)}, error.status)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 400)

    return wrapped


async def _read_body(request: Request) -> Json:
    if request.method != "POST":
        return {}
    content = b""
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_REQUEST:
            raise RequestError(413, f"A request may be at most {LARGEST_REQUEST:,} bytes.")
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise RequestError(415, "A request must be sent as application/json.")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError("A request must be a JSON object.")
    return body


async def _own_pages_only(request: Request, call_next: Any) -> Response:
    """Refuse requests from another site's page, even if that site's name has been pointed at this machine."""
    host = request.headers.get("host", "")
    own_origin = f"http://{host}"
    has_own_origin = request.headers.get("origin", own_origin) == own_origin
    is_same_site = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    is_link_to_front_page = request.headers.get("sec-fetch-mode") == "navigate" and request.url.path == "/"
    if not (_LOOPBACK.fullmatch(host) and has_own_origin and (is_same_site or is_link_to_front_page)):
        return JSONResponse({"error": "Requests from other sites are refused."}, 403)
    response: Response = await call_next(request)
    response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})
    return response
