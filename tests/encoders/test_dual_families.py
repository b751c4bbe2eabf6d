"""Dual encoders of families that no code of ours names, against their own forward pass."""

import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer

from crossground.encoders.onnx.exported import ExportedTexts
from crossground.encoders.onnx.graph import open_session
from crossground.encoders.onnx_export import export_texts, save_image_tower, save_text_tower
from crossground.encoders.preprocessing import Preprocessing
from helpers import create_encoder, refusal
from networks import TEXT, VISION, save, save_dual

TEXTS = ["a red ball", "dog", "Dog"]  # of several lengths; the tokenizer does not know the last
SQUARE = {"height": 32, "width": 32}
BERT = TEXT | {"pad_token_id": 0, "initializer_range": 0.3}


def save_family(family, folder):
    torch.manual_seed(0)
    if family == "vision-text-dual-encoder":
        config = transformers.VisionTextDualEncoderConfig.from_vision_text_configs(
            transformers.ViTConfig(**VISION), transformers.BertConfig(**BERT), projection_dim=12
        )
        processor = transformers.ViTImageProcessorPil(size=SQUARE)
    else:
        config = transformers.ChineseCLIPConfig(
            text_config=BERT, vision_config=VISION, projection_dim=12
        )
        processor = transformers.ChineseCLIPImageProcessorPil(size=SQUARE, crop_size=SQUARE)
    processor.save_pretrained(folder)
    return *save(transformers.AutoModel.from_config(config), folder), processor


@pytest.mark.parametrize("family", ["chinese_clip", "vision-text-dual-encoder"])
def test_a_new_family_gives_its_own_vectors(tmp_path, family):
    network, tokenizer, folder, processor = save_family(family, tmp_path)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    expected = network(
        **tokenizer(TEXTS, padding=True, return_tensors="pt"),
        **processor(picture, return_tensors="pt"),
    )
    images, texts = (
        create_encoder(role, {"kind": "dual", "model": folder}) for role in ("images", "texts")
    )
    found = images.encode(images.prepare(picture)[None])
    assert found.numpy() == pytest.approx(expected.image_embeds.numpy(), abs=1e-5)
    assert texts.encode(TEXTS) == pytest.approx(expected.text_embeds.numpy(), abs=1e-5)
    assert not any("text_model" in name for name in images.network.state_dict())
    assert not any("vision_model" in name for name in texts.network.state_dict())


@pytest.mark.slow
def test_an_exported_tower_keeps_its_mask_and_its_case(tmp_path):
    network, tokenizer, folder, _ = save_family("chinese_clip", tmp_path / "model")
    tokens = tokenizer(TEXTS, padding=True, return_tensors="pt")
    expected = torch.nn.functional.normalize(network.get_text_features(**tokens).pooler_output)
    assert export_texts(
        create_encoder("texts", {"kind": "dual", "model": folder}), folder, tmp_path
    )
    assert ExportedTexts(tmp_path).encode(TEXTS) == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "no_such_family"}, "does not know"),
        ({"model_type": "llava"}, "does not encode images and texts apart"),
        ({"model_type": "owlvit", "architectures": ["OwlViTForObjectDetection"]}, "another task"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_with_the_cause(tmp_path, config, cause):
    towers = {"text_config": {}, "vision_config": {}}
    (tmp_path / "config.json").write_text(json.dumps(config | towers))
    assert cause in refusal(create_encoder, "texts", {"kind": "dual", "model": str(tmp_path)})


@pytest.mark.slow
def test_saved_towers_take_any_batch_and_tuned_weights(tmp_path):
    network, tokenizer, folder, processor = save_dual("siglip", tmp_path / "model")
    probe = network.vision_model.head.probe.normal_(std=3).numpy()
    steps = save_image_tower(folder, tmp_path / "images.onnx", {"head.probe": probe})
    stated = save_text_tower(folder, tmp_path / "texts.onnx", tmp_path / "tokenizer.json")
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    tokens = tokenizer(TEXTS, padding="max_length", return_tensors="pt").input_ids
    expected = network(tokens, **processor(picture, return_tensors="pt"))
    pixels = Preprocessing(**json.loads(json.dumps(steps))).pixels(picture)[None]
    (found,) = open_session(tmp_path / "images.onnx").run(["vectors"], {"pixel_values": pixels})
    vectors, _ = np.split(found, 2, axis=1)  # a tuned tower also gives its middle layers
    assert vectors == pytest.approx(expected.image_embeds.numpy(), abs=1e-5)
    words = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    ids = np.array([encoded.ids for encoded in words.encode_batch(TEXTS)])
    (found,) = open_session(tmp_path / "texts.onnx").run(["vectors"], {"input_ids": ids})
    assert found == pytest.approx(expected.text_embeds.numpy(), abs=1e-5)
    assert stated == {"length": 6, "lower_case": True}
    assert b"site-packages" not in (tmp_path / "texts.onnx").read_bytes()
