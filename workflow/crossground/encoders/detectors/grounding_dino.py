"""Grounding DINO (Liu et al. 2023), as Transformers runs it.

It reads the names as one text, "a dog. a red ball.", and scores each box for each token of that.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from crossground.encoders.detectors.base import Detections, Detector, scores_from_logits
from crossground.encoders.pretrained import load_transformer, loading
from crossground.runtime.devices import choose_device, encoding, to_numpy
from crossground.specs.parts import DetectorPart

CUT = 0.25  # the default of Transformers' post-processing; we have not tried it on real weights
ENDS = 2  # the tokens that open and close a text


class GroundingDino(Detector):
    def __init__(self, folder: str, device: str) -> None:
        from transformers import GroundingDinoProcessor

        super().__init__(folder, device)
        self.network = load_transformer(
            "GroundingDinoForObjectDetection", folder, choose_device(device)
        )
        with loading(folder, "Grounding DINO"):
            self.processor = GroundingDinoProcessor.from_pretrained(folder, local_files_only=True)
        self.least_side = self.processor.image_processor.size.get("shortest_edge")

    def detect(self, image: Image.Image, names: Sequence[str]) -> Detections:
        """Runs once for each text that the names fill, and scores its boxes for those names."""
        from scipy.linalg import block_diag

        passes = [self._detect(image, phrases) for phrases in self._texts(names)]
        boxes, scores = zip(*passes, strict=True)
        return Detections(np.vstack(boxes), block_diag(*scores))

    def _texts(self, names: Sequence[str]) -> Iterator[list[list[int]]]:
        """Yields the tokens of as many names as the network reads at once, each with its stop."""
        tokenizer, room = self.processor.tokenizer, self.network.config.max_text_len - ENDS
        stop = tokenizer.convert_tokens_to_ids(".")
        phrases: list[list[int]] = []
        for name in names:
            # To the network, a full stop or a question mark ends a name.
            text = re.sub(r"[.?_]", " ", name.lower())
            tokens = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
            phrase = [*tokens[: room - 1], stop]
            if sum(map(len, phrases)) + len(phrase) > room:
                yield phrases
                phrases = []
            phrases.append(phrase)
        yield phrases

    def _detect(self, image: Image.Image, phrases: list[list[int]]) -> Detections:
        """Scores each box for each name by the best of the name's tokens."""
        import torch
        from transformers.image_transforms import center_to_corners_format

        tokenizer, device = self.processor.tokenizer, self.network.device
        text = [token for phrase in phrases for token in phrase]
        tokens = torch.tensor([[tokenizer.cls_token_id, *text, tokenizer.sep_token_id]])
        pixels = self.processor.image_processor(image, return_tensors="pt")
        with encoding(device, "float32"):
            outputs = self.network(input_ids=tokens.to(device), **pixels.to(device))
        by_token = to_numpy(outputs.logits[0, :, 1 : 1 + len(text)])
        by_name = np.split(by_token, np.cumsum(list(map(len, phrases)))[:-1], axis=1)
        logits = np.column_stack([name[:, :-1].max(axis=1, initial=-np.inf) for name in by_name])
        boxes = center_to_corners_format(to_numpy(outputs.pred_boxes[0])) * np.tile(image.size, 2)
        return Detections(boxes, scores_from_logits(logits, CUT))


PART = DetectorPart(
    name="grounding_dino",
    code="GroundingDino",
    label="Grounding DINO",
    summary="Reads the picture and the names together.",
    model_types=("grounding-dino",),
    place=3,
)
