"""`parlour serve`: the HTTP side of the browser table."""

import base64
import contextlib
import hashlib
import html
import json
import mimetypes
import re
import signal
import socket
import threading
from collections.abc import Callable, Sequence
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
from parlour_agents.play.browser_game import GO_ON, BrowserGame, Refusal
from parlour_agents.play.lobby import Lobby, checked_rules
from parlour_agents.play.replay_files import replay_script
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.registry import file_of
from parlour_envs.seating.actors import ServiceUnavailable

LARGEST_REQUEST = 16_384
LARGEST_PAGE = 1 << 20
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def _own_pages_only(request: Request, call_next: Any) -> Response:
    """Refuse another site's page, even one whose name has been pointed at this machine."""
    host, site = request.headers.get("host", ""), request.headers.get("sec-fetch-site", "none")
    follows_link = request.headers.get("sec-fetch-mode") == "navigate" and request.url.path == "/"
    own_origin = request.headers.get("origin", f"http://{host}") == f"http://{host}"
    if not (_LOOPBACK.fullmatch(host) and own_origin and (site in ("none", "same-origin") or follows_link)):
        return JSONResponse({"error": "Requests from other sites are refused."}, 403)
    response: Response = await call_next(request)
    response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})
    return response


async def _read_body(request: Request) -> dict[str, Any]:
    if request.method != "POST":
        return {}
    content = b""
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_REQUEST:
            raise Refusal(413, f"A request may be at most {LARGEST_REQUEST:,} bytes.")
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise Refusal(415, "A request must be sent as application/json.")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError("A request must be a JSON object.")
    return body


def _route(method: str, path: str, answer: Callable[..., Any], lobby: Lobby | None = None) -> Route:
    """With a `lobby`, the path names an open game. That is the answer's first argument, one request at a time."""

    async def endpoint(request: Request) -> Response:
        try:
            body, games = await _read_body(request), [lobby.find(request.path_params["id"])] if lobby else []
            async with games[0].lock if games else contextlib.nullcontext():
                if games and games[0].is_closed:
                    raise Refusal(404, "That game is no longer open.")
                found = await run_in_threadpool(answer, *games, request, body)
                return found if isinstance(found, Response) else JSONResponse(found)
        except ClientDisconnect:
            return Response(status_code=400)
        except ServiceUnavailable as failure:
            return JSONResponse({"error": str(failure)}, 502)
        except ValueError as mistake:
            return JSONResponse({"error": str(mistake)}, getattr(mistake, "status", 400))

    return Route(f"/api/{path}", endpoint, methods=[method])


def guide(game: Game, options: Any) -> dict[str, Any]:
    """The rules as they stand, in a player's words. A game that has none has its page."""
    host, rules = game.host, checked_rules(game, options)
    words = host.rules or game.briefing
    said = re.split(r"(?<=\.) ", words(rules)) if words else []
    return {
        "title": game.title,
        "goal": host.goal,
        "how": host.how,
        "rules": said,
        "page": not words and rules_html(game),
    }


def _replay_page(game: BrowserGame, request: Request, body: dict[str, Any]) -> Response:
    digest = base64.b64encode(hashlib.sha256(replay_script().encode()).digest()).decode()
    return HTMLResponse(
        game.replay_page(), headers={"Content-Security-Policy": f"{_POLICY}; script-src 'sha256-{digest}'"}
    )


def rules_html(game: Game) -> str:
    """The game's page, from "Rules" up to "Actions" if it has those headings."""
    if (path := file_of(game, "page")) is None:
        return f"<p>{html.escape(game.title)} has no page of rules.</p>"
    page = read_text(path, LARGEST_PAGE)
    return markdown.markdown(page[max(0, page.find("## Rules")) :].partition("## Actions")[0], extensions=["tables"])


def make_app(lobby: Lobby) -> Starlette:
    for kind, suffix in (("javascript", ".js"), ("css", ".css"), ("html", ".html")):
        mimetypes.add_type(f"text/{kind}", suffix)  # Windows takes these from its registry, which is often wrong

    def narrow(request: Request) -> bool:
        return "narrow" in request.query_params

    def named(request: Request) -> Game:
        return lobby.game(request.path_params["game"])

    def sit_down(request: Request, body: dict[str, Any]) -> Any:
        key, game = lobby.open(body)
        return {"id": key, **game.whole_state()}

    def play(game: BrowserGame, request: Request, body: dict[str, Any]) -> Any:
        return game.play(body.get("turn"), body.get("action", GO_ON), body.get("skip", False))

    def start(request: Request, body: dict[str, Any]) -> Any:
        key, game = lobby.open(body)
        dealt = (game.table_game.scene, "")
        return {"id": key, **game.view([dealt, *game.play_to_move()], narrow(request))}

    def move(game: BrowserGame, request: Request, body: dict[str, Any]) -> Any:
        return game.view(game.move(body.get("turn"), body.get("action")), narrow(request))

    def at_table(method: str, path: str, answer: Callable[[BrowserGame, Request, dict[str, Any]], Any]) -> Route:
        return _route(method, "games/{id}" + path, answer, lobby)

    routes = [
        _route("GET", "catalogue", lambda request, body: lobby.catalogue()),
        _route("POST", "guide/{game}", lambda request, body: guide(named(request), body.get("options", {}))),
        _route("POST", "tables", sit_down),
        _route("DELETE", "games/{id}", lambda request, body: lobby.close(request.path_params["id"])),
        at_table("GET", "/table", lambda game, request, body: game.whole_state()),
        at_table("POST", "/play", play),
        at_table("POST", "/back", lambda game, request, body: game.take_back(body.get("turn"))),
        at_table("POST", "/hint", lambda game, request, body: game.hint(body.get("agent"))),
        at_table("GET", "/replay", lambda game, request, body: game.replay()),
        at_table("GET", "/replay.html", _replay_page),
        # The same games as pictures in SVG, for programs.
        _route("GET", "rules/{game}", lambda request, body: rules_html(named(request))),
        _route("POST", "games", start),
        at_table("GET", "", lambda game, request, body: game.view([], narrow(request))),
        at_table("POST", "/move", move),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_own_pages_only)])


def serve(port: int, agents: Sequence[str], games: Sequence[str] = ()) -> None:
    app = make_app(Lobby(agents, games))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Try another --port, or 0 for any.") from None
    print(f"Parlour is at http://127.0.0.1:{listener.getsockname()[1]}/ (Ctrl-C stops it)", flush=True)
    # In the main thread, uvicorn would hold Ctrl-C back until every request had been answered.
    server = threading.Thread(target=uvicorn.Server(uvicorn.Config(app, log_level="warning")).run, args=([listener],))
    server.daemon = True
    server.start()
    with stopping.handling(signal.default_int_handler, signal.SIGINT):  # a shell's background job starts deaf to it
        while server.is_alive():
            server.join(0.2)
