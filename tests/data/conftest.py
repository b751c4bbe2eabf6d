import pytest
from PIL import Image


@pytest.fixture
def pictures(tmp_path):
    """A folder with 0.png to 11.png, which differ and are 80 x 60."""
    for number in range(12):
        Image.new("RGB", (80, 60), (20 * number, 0, 0)).save(tmp_path / f"{number}.png")
    return tmp_path
