"""A MkDocs hook that lists each of our games' pages under "The games"."""

from typing import Any

from parlour_envs.registry import OURS


def on_config(config: Any) -> None:
    (pages,) = (section["The games"] for section in config.nav if isinstance(section, dict) and "The games" in section)
    pages += [f"games/{game.short_id}.md" for game in OURS]
