"""The report writer: sections of text, tables and figures, as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from ardask.core.files import PathLike, replacing
from ardask.core.provenance import ardask_version

_DOTS_PER_INCH = 144
_CSS_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Card:
    title: str
    figure: Figure
    text: str
    command: str


@dataclass(frozen=True)
class Drawing:
    """For figures by the hundred, which matplotlib would take minutes over."""

    title: str
    svg: str


type Exhibit = pd.DataFrame | Figure | Drawing | dict[str, str] | list[Card]  # a dict is a list of facts


@dataclass(frozen=True)
class Section:
    """Blank lines part the paragraphs of ``text``. A table shows its index if that is named or is not whole numbers,
    and ``frame.attrs["caption"]`` if there is one. A figure's label is its alternative text."""

    heading: str
    text: str = ""
    exhibits: Sequence[Exhibit] = ()


@cache
def template(name: str) -> jinja2.Template:
    return jinja2.Environment(loader=jinja2.PackageLoader("ardask.figures", "."), autoescape=True).get_template(name)


def write_report(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    helpers = {"table": _table, "image": _image, "drawing": _drawing, "kind": _kind}
    page = template("page.html").render(title=title, sections=sections, version=ardask_version(), **helpers)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _kind(exhibit: Exhibit) -> str:
    return type(exhibit).__name__


def _table(frame: pd.DataFrame) -> Markup:
    if any(frame.index.names):
        frame = frame.reset_index()
    table = frame.to_html(
        index=not pd.api.types.is_integer_dtype(frame.index), border=0, na_rep="n/a", float_format=_number, escape=True
    )
    caption = Markup("<figcaption>{}</figcaption>").format(frame.attrs["caption"]) if "caption" in frame.attrs else ""
    return Markup("<figure>{}{}</figure>").format(caption, Markup(table))


def _drawing(drawing: Drawing) -> Markup:
    image = Markup('<figure><figcaption>{0}</figcaption><img alt="{0}" src="data:image/svg+xml;base64,{1}"></figure>')
    return image.format(drawing.title, base64.b64encode(drawing.svg.encode()).decode())


def _number(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 10 else f"{value:,.1f}"


def _image(figure: Figure, heading: str) -> Markup:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
    return Markup('<img alt="{}" width="{}" src="data:image/png;base64,{}">').format(
        figure.get_label() or heading,
        round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH),
        base64.b64encode(png.getvalue()).decode(),
    )
