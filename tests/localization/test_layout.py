import numpy as np
import pandas as pd
import torch

from crossground.localization.language.relations import KINDS
from crossground.localization.models.geometry import box_features, pair_features
from crossground.localization.models.layout import word_numbers
from crossground.localization.training.layout import fit_layout


def test_boxes_alone_teach_where_things_lie():
    """The sky is always on top, and a hat is on its own man, wherever he stands."""
    sky, rows = [0, 0, 1, 0.3], []
    for x in np.random.default_rng(0).uniform(0, 0.8, 200):
        edges = [x, 0.4, x + 0.2, 1, x + 0.05, 0.4, x + 0.15, 0.5, *sky]
        rows.append(("A man in a hat under the sky", [0, 5, 9, 14, 21, 28], np.float32(edges)))
    model = fit_layout(pd.DataFrame(rows, columns=["text", "spans", "edges"]), 0)
    man, hat, other_hat = [0.1, 0.4, 0.3, 1], [0.15, 0.4, 0.25, 0.5], [0.75, 0.4, 0.85, 0.5]
    words = torch.tensor(word_numbers(["A man", "a hat", "the sky", "unheard of"]))
    boxes = torch.tensor(box_features(np.float32([[man, hat, sky]] * 4)))
    alone = model.alone(words, boxes)
    assert alone[:3].argmax(dim=1).tolist() == [0, 1, 2] and not alone[3].any()
    pairs = torch.tensor(pair_features(np.float32([[man]]), np.float32([[hat, other_hat]])))
    ((worn, other),) = model.together(
        torch.tensor([KINDS.index("in")]), words[:1], words[1:2], pairs
    )
    assert worn > other + 1
