"""Hooks that MkDocs calls while it builds the manual. `mkdocs.yml` names this file."""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

from parlour_agents.leaderboard.site import write_site
from parlour_envs.registry import OURS

ROOT = Path(__file__).resolve().parent.parent
CODE_ELEMENT = re.compile(r"<code>.*?</code>", re.DOTALL)
# The look-ahead skips the words inside an HTML tag, such as the name of a class.
HYPHENATED_WORD = re.compile(r"(?<![\w-])\w*-[\w-]+(?![^<]*>)")


def on_config(config: Any) -> None:
    """List the page of each of our games under "The games" in the menu."""
    for section in config.nav:
        if isinstance(section, dict) and "The games" in section:
            section["The games"] += [f"games/{game.short_id}.md" for game in OURS]


def on_files(files: Any, config: Any) -> None:
    """Add the pages that are not stored under `docs/`."""
    for name in ("CONTRIBUTING.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8")
        files.append(File.generated(config, name.lower(), content=text.replace("](docs/", "](")))
    # The leaderboard is written after the build. This empty page lets the manual link to it.
    files.append(File.generated(config, "board/index.html", content=""))


def on_page_content(html: str, **_: Any) -> str:
    """Stop a browser from breaking a line inside a flag such as `--resume`, or a name such as `ppo-v1`."""

    def mark_words(code: re.Match[str]) -> str:
        return HYPHENATED_WORD.sub(r'<span class="unbroken">\g<0></span>', code[0])

    return CODE_ELEMENT.sub(mark_words, html)


def on_post_build(config: Any) -> None:
    """Write the official leaderboard's site from its stored results."""
    results = json.loads(Path(config.docs_dir, "board/results.json").read_text(encoding="utf-8"))
    write_site(results, Path(config.site_dir, "board"))
