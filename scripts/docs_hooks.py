"""MkDocs hooks: list each of our games' pages under "The games", and render the leaderboard from its results."""

import json
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

from parlour_agents.leaderboard.site import write_site
from parlour_envs.registry import OURS


def on_config(config: Any) -> None:
    (pages,) = (section["The games"] for section in config.nav if isinstance(section, dict) and "The games" in section)
    pages += [f"games/{game.short_id}.md" for game in OURS]


def on_files(files: Any, config: Any) -> None:
    """Its pages are written at the end. This lets the manual link to them."""
    files.append(File.generated(config, "board/index.html", content=""))


def on_post_build(config: Any) -> None:
    results = json.loads(Path(config.docs_dir, "board/results.json").read_text(encoding="utf-8"))
    write_site(results, Path(config.site_dir, "board"))
