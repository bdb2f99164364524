"""What a section of the report is made of, and figures and tables in the form in which a page holds them."""

import base64
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from uavlai.outputs.tables import csv_bytes

# Sharp enough for print. On the page an inch takes 96 pixels.
_DPI, _PAGE_DPI = 130, 96
_PHONE_IN = 4.0
# Above this many shapes, a figure is smaller and quicker as pixels.
MOST_VECTOR_SHAPES = 1500
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Picture(NamedTuple):
    """`source`, `narrow` (redrawn for phones) and `numbers` are data URIs. The size is in page pixels."""

    title: str
    caption: str
    source: str
    width: int
    height: int
    numbers: str = ""
    narrow: str = ""
    kind: str = "picture"


class Table(NamedTuple):
    """The first of `rows` is the header, and a shorter one a subheading. `numbers` is a data URI."""

    heading: str
    rows: Sequence[Sequence[str]]
    lines: Sequence[str] = ()
    numbers: str = ""
    kind: str = "table"


class Text(NamedTuple):
    """`kind` is paragraph, warning, heading or reference."""

    text: str
    kind: str = "paragraph"


class Fact(NamedTuple):
    """A line on one of the opening cards. A card's first `figure` is set large, above its line."""

    card: str
    text: str
    figure: str = ""
    warning: bool = False
    kind: str = "fact"


class View(NamedTuple):
    """Where scripts draw the view `name` of the field numbered `field`. Without them, `still` is shown.

    With no name, it only holds blocks for which readers with scripts have something better.
    """

    name: str
    field: int
    still: Sequence["Block"]
    kind: str = "view"


Block = Picture | Table | Text | Fact | View


def data_uri(media: str, content: bytes) -> str:
    """A file that lies within the page."""
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def csv_uri(numbers: pd.DataFrame | None) -> str:
    """A table to download. The byte-order mark tells Excel that it is UTF-8."""
    return "" if numbers is None else data_uri("text/csv", b"\xef\xbb\xbf" + csv_bytes(numbers))


def image_uri(pixels: np.ndarray, quality: int = 80) -> str:
    """Rows of 8-bit colours, with or without alpha."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "webp", quality=quality, method=1)
    return data_uri("image/webp", stream.getvalue())


def picture(
    figure: Figure,
    title: str,
    caption: str,
    numbers: pd.DataFrame | None = None,
    vector: bool = True,
    phone: bool = True,
) -> Picture:
    """A figure as SVG, which an `img` keeps apart from the page, or as pixels if that would be large.

    A figure that scripts replace needs no second drawing for a `phone`.
    """
    width, height = figure.get_size_inches()
    source = _svg(figure) if vector else _pixels(figure)
    narrow = _svg(figure) if vector and phone and _narrowed(figure) else ""
    size = round(width * _PAGE_DPI), round(height * _PAGE_DPI)
    return Picture(title, caption, source, *size, csv_uri(numbers), narrow)


def table(
    heading: str, rows: list[dict[str, str]], lines: Sequence[str] = (), numbers: pd.DataFrame | None = None
) -> Table:
    """Columns that are empty in every row are left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(heading, [names, *([row[name] for name in names] for row in rows)], lines, csv_uri(numbers))


def _svg(figure: Figure) -> str:
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "uavlai"}):
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", _NOT_XML.sub(b" ", stream.getvalue()))


def _pixels(figure: Figure) -> str:
    """Drawn once, where `savefig` would draw twice."""
    figure.set_dpi(_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return image_uri(np.asarray(canvas.buffer_rgba())[..., :3], quality=70)


def _narrowed(figure: Figure) -> bool:
    """Give a figure a phone's width and keep its type size, if it has one column that lays itself out."""
    specs = [axes.get_subplotspec() for axes in figure.axes]
    one_column = all(spec and spec.get_gridspec().ncols == 1 for spec in specs)
    if not (figure.get_constrained_layout() and one_column):
        return False
    figure.set_figwidth(_PHONE_IN)
    for text in [*figure.texts, *(axes.title for axes in figure.axes)]:
        text.set(wrap=True, fontsize="small")
    for axes in figure.axes:
        axes.xaxis.label.set(wrap=True, fontsize="small")
    for legend in list(figure.legends):
        labels = [text.get_text() for text in legend.texts]
        legend.remove()
        handles = [handle for handle in legend.legend_handles if handle]
        figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
        figure.set_figheight(figure.get_figheight() + 0.1 * len(labels))
    return True
