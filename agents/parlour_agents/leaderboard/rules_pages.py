"""Copy a game's rules from its manual into the site, so that a link to the rules works wherever the site is put."""

import html
import re
from pathlib import Path

import markdown

from parlour_agents.formats.documents import read_text
from parlour_envs.core.game import Game
from parlour_envs.registry import file_of

_LARGEST_PAGE = 1 << 20  # bytes
_OWN_SECTIONS = ("Rules", "Options", "Rewards")
_SHARED_SECTIONS = ("Words that the rules use", "Rules that all the games share")
_SECTION_START = re.compile(r"^(?=## )", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# A link or a picture that names another file of the manual. The site does not have that file.
_LOCAL_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?!https?://)[^)]*\)")


def rules_html(game: Game) -> str | None:
    """The parts of the game's page of the manual that a player needs, as HTML. It is None if the game has no page."""
    path = file_of(game, "page")
    if path is None or not path.is_file():
        return None
    return _variant_notice(game) + _page_html(game, path)


def _variant_notice(game: Game) -> str:
    if game.base is None or game.page != game.base.page:
        return ""
    sentences = [f"{game.title} is a variant of {game.base.title}, whose rules follow.", *game.house_rules]
    return f"<p><strong>{html.escape(' '.join(sentences))}</strong></p>\n"


def _page_html(game: Game, path: Path) -> str:
    sections = _sections(path)
    if "Rules" not in sections:  # A user's page may have any headings, so all of it is shown.
        return _as_html("".join(sections.values()))
    chosen = [sections[title] for title in _OWN_SECTIONS if title in sections]
    if game.page is None:  # The pages of our own games leave out what the games have in common.
        shared = _sections(path.with_name("index.md"))
        chosen += [shared[title] for title in _SHARED_SECTIONS]
    return _as_html("\n".join(chosen))


def _sections(path: Path) -> dict[str, str]:
    """The sections of a Markdown page, by their titles. Each section keeps its heading."""
    sections: dict[str, str] = {}
    for section in _SECTION_START.split(read_text(path, _LARGEST_PAGE)):
        title = section.partition("\n")[0].removeprefix("## ").strip()
        sections[title] = sections.get(title, "") + section
    return sections


def _as_html(text: str) -> str:
    text = _COMMENT.sub("", text)
    text = _LOCAL_LINK.sub(r"\1", text)
    return markdown.markdown(text, extensions=["tables", "fenced_code"])
