"""A picture's tokens and the pooling head, against the model's own head."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from scipy.stats import norm, zscore
from sklearn.preprocessing import normalize

from crossground.encoders import stored
from crossground.encoders.images.dual_tower import DualImages
from crossground.encoders.onnx.images import OnnxImages
from crossground.encoders.pooling import PoolingHead
from crossground.encoders.recipe import Recipe
from crossground.encoders.windows import window_store
from crossground.specs.catalogue import parse_settings
from crossground.store.digests import file_digest
from crossground.store.namespace import read_entries
from networks import TEXT, VISION, save, save_dual


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    torch.manual_seed(0)
    network, _, folder, processor = save_dual("siglip", tmp_path_factory.mktemp("siglip"))
    for parameter in network.vision_model.head.parameters():  # no bias stays at zero
        torch.nn.init.normal_(parameter, std=0.3)
    network.save_pretrained(folder)
    return network, folder, processor


def pooled_by(head, tokens):
    return torch.nn.functional.normalize(head(torch.as_tensor(tokens))).numpy()


def test_any_subset_is_pooled_as_the_model_would_pool_it_alone(siglip):
    network, folder, _ = siglip
    head, random = PoolingHead.of(folder), np.random.default_rng(0)
    tokens = random.normal(size=(3, 16, 16)).astype(np.float32)
    counts = random.integers(0, 3, (5, 16))  # a weight of two counts as two equal tokens
    found = head.pool(tokens, counts)
    for number, count in enumerate(counts):
        expected = pooled_by(network.vision_model.head, tokens.repeat(count, axis=1))
        assert found[:, number] == pytest.approx(expected, abs=1e-5)
    whole = pooled_by(network.vision_model.head, tokens)
    assert head.grid == (4, 4) and head.pool(tokens[1]) == pytest.approx(whole[1], abs=1e-5)
    with pytest.raises(ValueError, match="no token"):
        head.pool(tokens, np.zeros((1, 16), bool))


def test_replaced_weights_are_used_and_leave_the_head_as_it_was(siglip):
    network, folder, _ = siglip
    head, tuned = PoolingHead.of(folder), type(network).from_pretrained(folder).vision_model.head
    tuned.requires_grad_(False).probe.neg_()
    tokens = np.random.default_rng(0).normal(size=(2, 16, 16)).astype(np.float32)
    before = head.pool(tokens)
    after = head.replaced({"probe": tuned.probe.numpy()}).pool(tokens)
    assert after == pytest.approx(pooled_by(tuned, tokens), abs=1e-5)
    assert np.abs(after - before).max() > 0.01 and (head.pool(tokens) == before).all()


def test_one_pass_stores_the_tokens_the_vector_and_the_windows(siglip, tmp_path):
    network, folder, processor = siglip
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    picture.save(path := tmp_path / "a.png")
    expected = network.vision_model(**processor(picture, return_tensors="pt"))
    settings = parse_settings("images", {"kind": "dual", "model": folder})
    first, second = (Recipe("images", settings, tmp_path, {"model": folder}) for _ in range(2))
    tokens = read_entries(stored.token_places(first, [path], 1))[0]["tokens"]
    assert tokens == pytest.approx(expected.last_hidden_state[0].numpy(), abs=3e-3)
    vectors = stored.image_vectors(second, [path], 1)
    assert second.tally() == "encoded 0, reused 1" and window_store(second).find(
        {file_digest(path)}
    )
    assert vectors[0] == pytest.approx(second.pooling_head.pool(tokens), abs=1e-3)
    stored.stored_middle_vectors(second, [path], 1)
    assert "encoder" not in vars(second)


@pytest.mark.parametrize("runtime", ["float32", "int8", "torch"])
def test_the_middle_vector_is_the_centre_of_the_third_of_four_blocks(tmp_path, runtime):
    torch.manual_seed(0)
    vision = VISION | {"num_hidden_layers": 4}
    config = transformers.SiglipConfig(text_config=TEXT, vision_config=vision)
    network, _, folder = save(transformers.SiglipModel(config), tmp_path)
    transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    pixels = torch.randn(2, 3, 32, 32)
    states = network.vision_model.embeddings(pixels)
    for block in network.vision_model.encoder.layers[:3]:
        states = block(states, None)
    grid = zscore(states.numpy(), axis=2).reshape(2, 4, 4, -1)
    along = norm(1.5, 4 * 3 / 14).pdf(range(4))
    expected = normalize(np.einsum("nyxd,y,x->nd", grid, along, along))

    settings = parse_settings("images", {"kind": "dual", "model": folder})
    if runtime == "torch":
        found = DualImages(settings, "cpu", "float32").encode_with_tokens(pixels)[2].numpy()
    else:
        found = OnnxImages(settings, "cpu", runtime).encode_with_tokens(pixels.numpy())[2]
    assert found == pytest.approx(expected, abs=0.02 if runtime == "int8" else 1e-4)


@pytest.mark.parametrize("family", ["clip", "siglip2"])
def test_a_model_that_pools_otherwise_has_no_head(tmp_path, family):
    assert PoolingHead.of(save_dual(family, tmp_path)[2]) is None
