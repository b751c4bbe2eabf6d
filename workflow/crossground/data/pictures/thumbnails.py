"""Small copies of pictures, for pages."""

import io
from pathlib import Path

from crossground.data.pictures.images import load_image


def jpeg_thumbnail(
    path: str | Path, side: int, quality: int, size: tuple[int, int] | None = None
) -> bytes:
    """Returns a JPEG with no metadata, within `side` by `side`, after stretching to any `size`."""
    image = load_image(path, size, least_side=None if size else side)
    image.thumbnail((side, side))
    image.info.clear()  # Pillow would write the original's comment
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
