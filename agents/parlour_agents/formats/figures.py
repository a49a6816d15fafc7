"""How every chart is styled and saved."""

import io
import warnings
from typing import Any

from matplotlib.figure import Figure

STYLE: Any = {
    "text.parse_math": False,  # An agent's name may hold dollar signs.
    "svg.hashsalt": "parlour",  # Without this, the ids in an SVG file are random.
    "pdf.fonttype": 42,  # Journals refuse the default, which is Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_DATE: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def saved(figure: Figure, kind: str, dpi: int = 110) -> bytes:
    """Return a figure as the bytes of a `pdf`, `svg` or `png` file. The same figure always gives the same bytes."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # An agent's name may hold letters that the font lacks.
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE.get(kind))
    return file.getvalue()
