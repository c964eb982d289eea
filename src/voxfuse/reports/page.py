"""Self-contained HTML pages, in which everything is escaped."""

import base64
import io
from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING

import jinja2

from voxfuse.io.text import FilePath, write_text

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


def svg(figure: "Figure") -> str:
    """Return the figure in base 64, for an `img` element."""
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
