"""OWLv2 (Minderer et al. 2023), as Transformers runs it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from crossground.encoders.detectors.base import Detections, Detector, scores_from_logits
from crossground.encoders.pretrained import load_transformer, loading
from crossground.runtime.devices import choose_device, encoding, to_numpy
from crossground.specs.parts import DetectorPart

CUT = 0.1  # the default of Transformers' post-processing; we have not tried it on real weights


class Owlv2(Detector):
    def __init__(self, folder: str, device: str) -> None:
        from transformers import Owlv2Processor

        super().__init__(folder, device)
        self.network = load_transformer("Owlv2ForObjectDetection", folder, choose_device(device))
        with loading(folder, "OWLv2"):
            self.processor = Owlv2Processor.from_pretrained(folder, local_files_only=True)
        self.least_side = self.network.config.vision_config.image_size

    def detect(self, image: Image.Image, names: Sequence[str]) -> Detections:
        from transformers.image_transforms import center_to_corners_format

        inputs = self.processor(
            images=image,
            text=[name.replace("_", " ") for name in names],
            padding="max_length",
            truncation=True,
            max_length=self.network.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        with encoding(self.network.device, "float32"):
            outputs = self.network(**inputs.to(self.network.device))
        # The processor pads the picture to a square, and a box is in fractions of that.
        centred = to_numpy(outputs.pred_boxes[0]) * max(image.size)
        inside = np.all(centred[:, :2] < image.size, axis=1)
        scores = scores_from_logits(to_numpy(outputs.logits[0]), CUT)
        return Detections(center_to_corners_format(centred[inside]), scores[inside])


PART = DetectorPart(
    name="owlv2",
    code="Owlv2",
    label="OWLv2",
    summary="OWL-ViT's successor, which was also trained on model-labelled boxes.",
    model_types=("owlv2",),
    place=2,
)
