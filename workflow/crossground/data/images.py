"""Opens any image as upright 8-bit RGB."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crossground.errors import InputError

MAX_PIXELS = 80_000_000
EXIF_ORIENTATION = 0x0112


def load_image(path: str | Path, size: tuple[int, int] | None = None) -> Image.Image:
    """The image as a viewer would show it, stretched to `size` (width, height) if given."""
    image = _to_rgb(ImageOps.exif_transpose(_decode(path)[0]))
    return image if size is None else image.resize(size, Image.Resampling.BICUBIC)


def checked_size(path: str | Path) -> tuple[int, int]:
    """Upright width and height. The whole file is decoded, coarsely, to find damage."""
    image, (width, height) = _decode(path, coarse=True)
    sideways = image.getexif().get(EXIF_ORIENTATION) in (5, 6, 7, 8)
    return (height, width) if sideways else (width, height)


def _decode(path: str | Path, coarse: bool = False) -> tuple[Image.Image, tuple[int, int]]:
    too_large = InputError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path) as image:
                size = image.size
                if image.width * image.height > MAX_PIXELS:
                    raise too_large
                if coarse:
                    image.draft(None, (32, 32))
                image.load()
                return image.copy(), size
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such image") from None
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values at 255.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
