"""Writing figures and self-contained HTML pages, in which everything is escaped."""

import base64
import io
import math
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, printable, replacing, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_page(
    path: FilePath, template: str, *, facts: Mapping[str, str], **content: object
) -> None:
    """Fill one of the templates, which all extend `page.html`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("voxfuse.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    facts = {**facts, "Made by": f"voxfuse {version('voxfuse')}"}
    write_text(path, environment.get_template(template).render(facts=facts, **content))


def plot_format(path: FilePath) -> str:
    """Return the format that a plot's name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    return kind


def save_figure(figure: "Figure", path: FilePath) -> None:
    if (kind := plot_format(path)) == "svg":
        return write_text(path, _svg_text(figure))
    with replacing(path) as draft:
        return figure.savefig(draft, format=kind, dpi=130)


def svg(figure: "Figure") -> str:
    """Return the figure in base 64, for an `img` element."""
    return base64.b64encode(_svg_text(figure).encode()).decode()


def _svg_text(figure: "Figure") -> str:
    """XML has no place for the control characters that a name may hold."""
    image = io.StringIO()
    figure.savefig(image, format="svg", dpi=130, metadata={"Date": None})
    return printable(image.getvalue())


def times(log10_lr: float) -> str:
    """How many times likelier one way than the other: two figures, rounded towards 1."""
    size = abs(log10_lr) + 1e-9
    unit = 10.0 ** (math.floor(size) - 1)
    value = math.floor(10**size / unit) * unit
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def ratio(log10_lr: float) -> str:
    """Such as 430, or 1/20."""
    size = times(log10_lr)
    return size if log10_lr >= 0 or size == "1" else f"1/{size}"


def signed(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}".replace("-", "\N{MINUS SIGN}").replace("+0.00", "0.00")
