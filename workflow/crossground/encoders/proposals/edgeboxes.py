"""EdgeBoxes (Zitnick and Dollár 2014), on structured-forest edges or on colour gradients."""

import numpy as np
from PIL import Image

from crossground.data.boxes import from_unit, whole_image
from crossground.errors import InputError
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Count, OptionalFile, Positive, setting

LONGEST_SIDE = 500  # EdgeBoxes' cost grows with the pixels; its defaults are made for this size


class EdgeBoxesSettings(EncoderSettings):
    count: Count = setting("The largest number of boxes for an image", 100)
    beta: Positive = setting("The largest overlap (IoU) of two boxes", 0.55)
    edge_model: OptionalFile = setting(
        "The file of OpenCV's structured forest. Without it, edges come from colour gradients", None
    )


class EdgeBoxes:
    def __init__(self, settings: EdgeBoxesSettings) -> None:
        import cv2

        self.count, self.beta, edge_model = settings.count, settings.beta, settings.edge_model
        try:
            self.forest = edge_model and cv2.ximgproc.createStructuredEdgeDetection(edge_model)
        except (cv2.error, SystemError) as error:
            raise InputError(f"{edge_model}: not a structured-edge model ({error})") from None

    def propose(self, image: Image.Image, image_id: str = "") -> np.ndarray:
        import cv2

        small = image.copy()
        small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        rgb = np.asarray(small, np.float32) / 255
        edges, orientation = self._forest_edges(rgb) if self.forest else gradient_edges(rgb)
        finder = cv2.ximgproc.createEdgeBoxes(beta=self.beta, maxBoxes=self.count)
        found = np.reshape(finder.getBoundingBoxes(edges, orientation)[0], (-1, 4))
        if not len(found):
            return whole_image(*image.size)[None].astype(np.int32)
        corner = found[:, :2] - 1  # OpenCV keeps the 1-based corner of the MATLAB original
        edges = np.hstack([corner, corner + found[:, 2:]]) / (small.size * 2)
        return from_unit(edges, *image.size)

    def _forest_edges(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.forest
        edges = self.forest.detectEdges(rgb)
        orientation = self.forest.computeOrientation(edges)
        return self.forest.edgesNms(edges, orientation), orientation


def gradient_edges(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the edge strength in [0, 1], thinned to ridges, and the gradient's direction in [0,
    pi)."""
    import cv2

    smooth = cv2.GaussianBlur(rgb, (0, 0), 2.0)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    strongest = (across**2 + down**2).argmax(axis=2)[..., None]
    across, down = (np.take_along_axis(g, strongest, axis=2)[..., 0] for g in (across, down))
    strength = np.hypot(across, down)
    angle = np.arctan2(down, across) % np.float32(np.pi)
    rows, columns = np.indices(strength.shape, np.float32)
    ridge = np.ones(strength.shape, bool)
    for side in (1, -1):
        x = columns + side * np.cos(angle)
        y = rows + side * np.sin(angle)
        beside = cv2.remap(strength, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        ridge &= strength >= beside
    return strength * ridge / max(float(strength.max()), 1e-3), angle


PART = EncoderPart(
    role="proposals",
    name="edgeboxes",
    code="EdgeBoxes",
    label="EdgeBoxes",
    summary="Boxes that enclose many whole contours.",
    settings=EdgeBoxesSettings,
    cost=Cost(0.21, 0.002),
    place=1,
)
