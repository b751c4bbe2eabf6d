"""What the rehearsal cannot have, generated in the true shape and format."""

import gzip
import itertools
import string

import cv2
import numpy as np

GOOGLE_NEWS = (3_000_000, 300)
NOT_IN_GOOGLE_NEWS = ("a", "and", "of", "to")


def write_vgg(folder):
    from crossground.demo.networks import write_seeded_network

    write_seeded_network(folder, "vgg16", seed=0, side=224)


def write_word_vectors(path, words, shape=GOOGLE_NEWS):
    """word2vec's binary format: these words, then made-up ones."""
    known = sorted(set(words) - set(NOT_IN_GOOGLE_NEWS)) + [w.title() for w in NOT_IN_GOOGLE_NEWS]
    made_up = (
        "zq" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=5)
    )
    names, rng = (
        itertools.islice(itertools.chain(known, made_up), shape[0]),
        np.random.default_rng(0),
    )
    # Random numbers do not compress, and trying would take minutes.
    with gzip.open(path, "wb", compresslevel=0) as stream:
        stream.write(f"{shape[0]} {shape[1]}\n".encode())
        while block := list(itertools.islice(names, 20_000)):
            rows = rng.random((len(block), shape[1]), np.float32) - np.float32(0.5)
            pairs = zip(block, rows, strict=True)
            stream.write(b"".join(f"{name} ".encode() + row.tobytes() for name, row in pairs))


def write_edge_model(path, trees=8):
    """OpenCV's structured forest. Each tree marks a patch's middle if its gradient is strong."""
    options = {
        "stride": 2,
        "shrinkNumber": 2,
        "patchSize": 32,
        "patchInnerSize": 16,
        "numberOfGradientOrientations": 4,
        "gradientSmoothingRadius": 0,
        "regFeatureSmoothingRadius": 2,
        "ssFeatureSmoothingRadius": 8,
        "gradientNormalizationRadius": 4,
        "selfsimilarityGridSize": 5,
        "numberOfTrees": trees,
        "numberOfTreesToEvaluate": 4,
    }
    gradient_at_middle = 3 * 16 * 16 + 8 * 16 + 8
    middle = [16 * row + column for row in range(6, 10) for column in range(6, 10)]
    ends = [len(middle) * tree for tree in range(trees + 1)]
    forest = {
        "childs": [[2, 0, 0]] * trees,
        "featureIds": [[gradient_at_middle, 0, 0]] * trees,
        "thresholds": [[0.5 + tree / 10, 0.0, 0.0] for tree in range(trees)],
        "edgeBoundaries": [[end] * 3 for end in ends[:-1]] + [ends[-1:]],
        "edgeBins": [middle] * trees,
    }
    lines = ["%YAML:1.0", "options:", *(f"   {key}: {value}" for key, value in options.items())]
    for key, rows in forest.items():
        lines += [f"{key}:", *(f"   - {row}" for row in rows)]
    path.write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    cv2.ximgproc.createStructuredEdgeDetection(str(path))  # fails here if the format is wrong


def article(name, category, sentences):
    """As the real ones are, it is not well-formed XML."""
    body = f"{category.title()} & more &mdash; {' '.join(sentences)}"
    return f'<document cat="{category}">\n<name>{name}</name>\n<text>\n{body}\n</text>\n</document>'
