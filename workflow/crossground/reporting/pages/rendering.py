"""Renders self-contained HTML pages, with their pictures inside them."""

import base64
from typing import Any

import jinja2

from crossground.data.pictures.thumbnails import jpeg_thumbnail
from crossground.reporting.names import GENERATED
from crossground.specs.home import HOME
from crossground.store.private_paths import short_path, without_folders

TEXT_LENGTH = 300


def render(template: str, generated: bool, **values: Any) -> str:
    """Fills a template of workflow/report/ with the values.

    Pages are sent on, so a template passes messages through the filter `private`, and paths
    through `short_path`.
    """
    loader = jinja2.FileSystemLoader(HOME / "workflow" / "report")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters.update(private=without_folders, short_path=short_path)
    notice = GENERATED if generated else None
    return pages.get_template(template).render(notice=notice, **values)


def shortened(text: str) -> str:
    return f"{text[:TEXT_LENGTH]} …" if len(text) > TEXT_LENGTH else text


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(path: str, side: int, size: tuple[int, int] | None = None) -> str:
    return data_address(jpeg_thumbnail(path, side, 75, size), "jpeg")
