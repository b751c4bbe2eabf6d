import numpy as np
import pandas as pd
import pytest
import torch
from gensim.models import KeyedVectors, LdaModel

from crossground.encoders.chunks import chunk
from crossground.encoders.hglmm import Hglmm, fit_hglmm
from crossground.encoders.text_extraction import training_documents
from crossground.encoders.word_vectors import read_word_vectors
from helpers import create_encoder

THEMES = [["dog", "puppy", "bark", "fur"], ["boat", "sail", "harbour", "wave"]]
DOCUMENTS = [" ".join(np.random.default_rng(n).choice(THEMES[n % 2], 8)) for n in range(30)]


def test_lda_ignores_order_and_batch_and_separates_themes():
    first, second = (
        create_encoder("texts", {"kind": "lda", "topics": 2}),
        create_encoder("texts", {"kind": "lda", "topics": 2}),
    )
    first.fit(DOCUMENTS, 0)
    second.fit(DOCUMENTS[::-1], 0)
    vectors = first.encode(DOCUMENTS)
    assert (vectors == np.vstack([second.encode([text]) for text in DOCUMENTS[::-1]])[::-1]).all()
    assert vectors[::2].argmax(axis=1).tolist() == (1 - vectors[1::2].argmax(axis=1)).tolist()
    assert first.encode(["unheard of", ""]).tolist() == [[0.5, 0.5]] * 2


def test_lda_inference_agrees_with_gensim():
    vocabulary = dict(enumerate(THEMES[0] + THEMES[1]))
    corpus = [
        [(n, text.split().count(word)) for n, word in vocabulary.items()] for text in DOCUMENTS
    ]
    oracle = LdaModel(
        corpus, 3, vocabulary, alpha=1.0, gamma_threshold=1e-7, iterations=999, random_state=0
    )
    encoder = create_encoder("texts", {"kind": "lda", "topics": 3})
    encoder.restore({"word_weights": oracle.expElogbeta}, {"vocabulary": list(vocabulary.values())})
    gamma = oracle.inference(corpus)[0]
    assert encoder.encode(DOCUMENTS) == pytest.approx(
        gamma / gamma.sum(axis=1, keepdims=True), abs=1e-4
    )


def test_lda_is_fitted_on_training_texts_alone():
    texts = pd.DataFrame(
        {"id": list("abc"), "image_id": list("xxy"), "text": ["one", "two", "test"]}
    )
    split = pd.DataFrame(
        {"modality": "texts", "id": list("abc"), "split": ["train", "train", "test"]}
    )
    assert training_documents(texts, split) == ["one\ntwo"]


@pytest.mark.parametrize(
    "text", ["One two. Three four five! Six.\n\nSeven", "word " * 99, "字" * 70]
)
def test_chunks_fit_and_lose_nothing(text):
    pieces = chunk(text, lambda piece: len(piece) <= 16)
    assert max(map(len, pieces)) <= 16 and "".join("".join(pieces).split()) == "".join(text.split())


def test_em_recovers_a_planted_mixture():
    rng = np.random.default_rng(0)
    first = np.column_stack([rng.normal(-8, 1, 3000), rng.laplace(0, 0.5, 3000)])
    second = np.column_stack([rng.laplace(8, 1, 1000), rng.normal(3, 2, 1000)])
    mixture = fit_hglmm(np.vstack([first, second]), 2, 0)
    order = np.argsort(-mixture.prior)
    assert mixture.laplace[order].tolist() == [[False, True], [True, False]]
    assert mixture.prior[order] == pytest.approx([0.75, 0.25], abs=0.01)
    assert mixture.location[order] == pytest.approx(np.array([[-8, 0], [8, 3]]), abs=0.15)
    assert mixture.scale[order] == pytest.approx(np.array([[1, 0.5], [1, 2]]), rel=0.08)


def test_the_fisher_vector_is_the_whitened_gradient():
    rng = np.random.default_rng(1)
    mixture = Hglmm(
        np.array([0.3, 0.7]),
        rng.normal(size=(2, 4)),
        0.5 + rng.random((2, 4)),
        rng.random((2, 4)) < 0.5,
    )
    points = rng.normal(size=(5, 4))
    location, scale = (
        torch.tensor(a, requires_grad=True) for a in (mixture.location, mixture.scale)
    )
    families = (torch.distributions.Laplace, torch.distributions.Normal)
    densities = [
        family(location, scale).log_prob(torch.tensor(points)[:, None]) for family in families
    ]
    joint = (
        torch.where(torch.tensor(mixture.laplace), *densities).sum(dim=2)
        + torch.tensor(mixture.prior).log()
    )
    joint.logsumexp(dim=1).sum().backward()
    information = 5 * mixture.prior[:, None] / mixture.scale**2
    expected = [
        location.grad.numpy() / information**0.5,
        scale.grad.numpy() / (information * (2 - mixture.laplace)) ** 0.5,
    ]
    assert mixture.fisher_vector(points) == pytest.approx(np.ravel(expected))


@pytest.mark.parametrize("name", [None, "v.txt", "v.bin.gz"])
def test_fisher_phrases_from_trained_or_stored_vectors(name, tmp_path):
    path = name and str(tmp_path / name)
    if path:
        stored = KeyedVectors(6)
        stored.add_vectors(
            ["Dog", "New_York", *THEMES[0], *THEMES[1], "rare"],
            np.random.default_rng(0).normal(size=(11, 6)),
        )
        stored.save_word2vec_format(path, binary="bin" in name)
        found = read_word_vectors(path, {"wave"}, 3)
        assert list(found) == ["dog", "wave"] and found["dog"] == pytest.approx(stored["dog"])
    encoder = create_encoder(
        "phrases",
        {"kind": "fisher", "vectors": path, "word_dimensions": 6, "components": 2, "dimensions": 5},
    )
    encoder.fit(DOCUMENTS, DOCUMENTS, 0)
    assert encoder.fisher_vectors(["dog fur"]).shape == (1, 2 * 2 * 6)
    vectors = encoder.encode(["Dog, fur dog xyz"], [[(0, 8), (5, 12), (13, 16), (0, 3)]])
    assert vectors.shape == (4, 5) and np.isfinite(vectors).all()
    assert vectors[0] == pytest.approx(vectors[1], abs=1e-5) and vectors[0] != pytest.approx(
        vectors[3]
    )


def test_kept_word_vectors_are_copies_and_function_words_take_no_capitalised_one(tmp_path):
    (tmp_path / "v.txt").write_text("5 1\nA 1\nAnd 2\nEiffel 3\nDog 4\ndog 5\n")
    kept = read_word_vectors(str(tmp_path / "v.txt"), {"a", "and", "eiffel", "dog"}, 5)
    assert {word: vector.tolist() for word, vector in kept.items()} == {"eiffel": [3], "dog": [5]}
    assert all(vector.base is None for vector in kept.values())
