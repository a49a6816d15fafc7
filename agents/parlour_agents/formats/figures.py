"""How every chart is styled and saved. The same figure gives the same bytes."""

import io
import warnings
from typing import Any

from matplotlib.figure import Figure

STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "parlour",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_DATE: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def saved(figure: Figure, kind: str, dpi: int = 110) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a name may hold letters that the font lacks
        figure.savefig(file, format=kind, dpi=dpi, metadata=_NO_DATE.get(kind))
    return file.getvalue()
