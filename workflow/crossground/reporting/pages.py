"""What the self-contained HTML pages share."""

import base64
import io
from typing import Any

import jinja2

from crossground.data.images import load_image
from crossground.reporting.names import GENERATED
from crossground.specs.home import HOME


def render(template: str, generated: bool, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(HOME / "workflow" / "report")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    notice = GENERATED if generated else None
    return pages.get_template(template).render(notice=notice, **values)


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(path: str, side: int, size: tuple[int, int] | None = None) -> str:
    image = load_image(path, size, least_side=None if size else side)
    encoded = io.BytesIO()
    image.thumbnail((side, side))
    image.save(encoded, "JPEG", quality=75)
    return data_address(encoded.getvalue(), "jpeg")
