"""`parlour serve`: the HTTP side of the browser table."""

import html
import json
import mimetypes
import re
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import markdown
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from parlour_agents.formats.documents import read_text
from parlour_agents.play.lobby import Lobby, OpenGame, Refusal
from parlour_envs.core.game import Game
from parlour_envs.opponents import Unreachable
from parlour_envs.registry import file_of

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
    response.headers.update(_HEADERS)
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
        raise ValueError("A request must be a JSON object.")
    return body


def _route(method: str, path: str, answer: Callable[[Request, dict[str, Any]], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return JSONResponse(await run_in_threadpool(answer, request, await _read_body(request)))
        except Unreachable as failure:
            return JSONResponse({"error": str(failure)}, 502)
        except ValueError as mistake:
            return JSONResponse({"error": str(mistake)}, getattr(mistake, "status", 400))

    return Route(f"/api/{path}", endpoint, methods=[method])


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

    def start(request: Request, body: dict[str, Any]) -> Any:
        key, game = lobby.open(body)
        dealt = (game.sitting.scene, "")
        return {"id": key, **game.view([dealt, *game.play(None)], narrow(request))}

    def at_table(method: str, path: str, answer: Callable[[OpenGame, Request, dict[str, Any]], Any]) -> Route:
        def locked(request: Request, body: dict[str, Any]) -> Any:
            game = lobby.find(request.path_params["id"])
            with game.lock:
                return answer(game, request, body)

        return _route(method, "games/{id}" + path, locked)

    def move(game: OpenGame, request: Request, body: dict[str, Any]) -> Any:
        return game.view(game.move(body.get("turn"), body.get("action")), narrow(request))

    routes = [
        _route("GET", "catalogue", lambda request, body: lobby.catalogue()),
        _route("GET", "rules/{game}", lambda request, body: rules_html(lobby.game(request.path_params["game"]))),
        _route("POST", "games", start),
        _route("DELETE", "games/{id}", lambda request, body: lobby.close(request.path_params["id"])),
        at_table("GET", "", lambda game, request, body: game.view([], narrow(request))),
        at_table("POST", "/move", move),
        at_table("POST", "/hint", lambda game, request, body: game.hint(body.get("agent"))),
        at_table("GET", "/replay", lambda game, request, body: game.replay()),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_own_pages_only)])


def serve(port: int, agents: Sequence[str], games: Sequence[str] = ()) -> None:
    app = make_app(Lobby(agents, games))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ValueError(f"Cannot listen on port {port}: {error.strerror}. Try another --port, or 0 for any.") from None
    print(f"Parlour is at http://127.0.0.1:{listener.getsockname()[1]}/ (Ctrl-C stops it)", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
