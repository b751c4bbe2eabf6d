"""What is known of each encoder without loading it."""

from typing import Literal, NamedTuple


class Record(NamedTuple):
    """Raise `version` whenever the encoder's output changes, or stored features go stale."""

    version: int = 1
    network: Literal["transformer", "convolutional"] | None = None
    reads_id: bool = False  # a proposer that looks its boxes up
    sensitive: bool = False  # bfloat16 costs it over 0.2 points on validation, so is no default


RECORDS = {
    ("images", "siglip"): Record(1, "transformer"),
    ("images", "timm"): Record(1, "convolutional"),
    ("texts", "lda"): Record(1),
    ("texts", "sentence"): Record(1, "transformer"),
    ("texts", "siglip"): Record(1, "transformer"),
    ("proposals", "edgeboxes"): Record(1),
    ("proposals", "file"): Record(1, reads_id=True),
    ("regions", "fast_rcnn"): Record(1, "convolutional"),
    ("regions", "owlvit"): Record(1, "transformer", sensitive=True),
    ("regions", "roi_pooled"): Record(1, "convolutional"),
    ("phrases", "fisher"): Record(1),
    ("phrases", "owlvit"): Record(1, "transformer"),
}


def record_of(role: str, kind: str) -> Record:
    return RECORDS.get((role, kind), Record())
