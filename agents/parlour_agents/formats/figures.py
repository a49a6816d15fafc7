"""How every chart is styled and saved, and how it shows which agent is which."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from parlour_agents.formats.tables import one_line

STYLE: Any = {
    "text.parse_math": False,  # An agent's name may hold dollar signs.
    "svg.hashsalt": "parlour",  # Without this, the ids in an SVG file are random.
    "pdf.fonttype": 42,  # Journals refuse the default, which is Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_DATE: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_COLOURS = [matplotlib.colormaps["tab10"](number) for number in range(10)]
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^DvPX"
_LETTERS_IN_AN_INCH = 10


def chart_label(name: str, width: int) -> str:
    """Return a whole name as text for a chart, in lines of up to `width` letters.

    A letter that the font lacks would be drawn as an empty box, so it is written as its code, such as `\\u65e5`.
    """
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = []
    for letter in one_line(name):
        is_in_font = font.get_char_index(ord(letter)) != 0
        letters.append(letter if is_in_font else letter.encode("ascii", "backslashreplace").decode())
    return textwrap.fill("".join(letters), width)


def line_style(number: int) -> dict[str, Any]:
    """Return the keywords of `plot` for a chart's line of this number. No two of the first 280 lines look alike."""
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)],
        "marker": _MARKERS[number % len(_MARKERS)],
    }


def add_legend(figure: Figure, lines: Sequence[Artist], names: Sequence[str]) -> None:
    """Put a legend under a figure that has a constrained layout. The figure grows, so the legend hides no line."""
    width, height = figure.get_size_inches()
    letters_in_a_line = int(_LETTERS_IN_AN_INCH * (width - 0.7))
    labels = [chart_label(name, letters_in_a_line) for name in names]
    columns = 2 if max(map(len, labels)) <= letters_in_a_line // 2 else 1
    legend = figure.legend(
        lines, [""] * len(lines), loc="outside lower center", ncols=columns, frameon=False, handlelength=3
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # Matplotlib would leave out a label that starts with an underscore.
    size = legend.get_window_extent()
    figure.set_size_inches(max(width, size.width / figure.dpi + 0.2), height + size.height / figure.dpi)


def saved(figure: Figure, kind: str, dpi: int = 110) -> bytes:
    """Return a figure as the bytes of a `pdf`, `svg` or `png` file. The same figure always gives the same bytes."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # A game's title may hold letters that the font lacks.
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE.get(kind))
    return file.getvalue()
