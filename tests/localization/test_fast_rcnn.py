import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy.special import log_softmax
from timm.models.vgg import VGG
from torchvision.ops import roi_pool

from crossground.data.annotations.named_boxes import CORNERS
from crossground.data.boxes import iou
from crossground.demo.networks import write_seeded_network
from crossground.encoders.regions.fast_rcnn import FastRcnnRegions, FastRcnnSettings, TuningSettings
from crossground.encoders.roi_pooling import repeatable_roi_pool
from crossground.localization.models.base import weights_of
from crossground.localization.training import fast_rcnn_tuning as tuning
from crossground.localization.training.checkpoints import Checkpoint
from crossground.store.arrays import read_arrays, write_arrays
from crossground.store.shards import Shards
from helpers import ROOT, command

NAMES = ["red", "blue"]
GRID = np.array([[x, y, x + 23, y + 23] for x in range(0, 41, 10) for y in range(0, 41, 10)])


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network") / "resnet"
    write_seeded_network(folder, "test_resnet", 0, 64)
    return str(folder)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Each has one square, near one of the proposals."""
    folder, rng, made = tmp_path_factory.mktemp("photos"), np.random.default_rng(0), []
    for number in range(16):
        box = (rng.choice(GRID) + np.tile(rng.integers(-2, 3, 2), 2)).clip(0, 63)
        image = Image.new("RGB", (64, 64), "grey")
        ImageDraw.Draw(image).rectangle(box.tolist(), NAMES[number % 2])
        image.save(path := folder / f"{number}.png")
        made.append(tuning.Photo(str(path), (64, 64), GRID, box[None], np.array([1 + number % 2])))
    return made


def detector(network, **settings):
    torch.manual_seed(0)
    settings = FastRcnnSettings(kind="fast_rcnn", model=network, short_side=96, **settings)
    return tuning.FastRcnn(FastRcnnRegions(settings, "cpu", "float32"), len(NAMES))


def test_offsets_by_hand_and_back():
    edges, target = np.array([[0.1, 0.2, 0.3, 0.6]]), np.array([[0.1, 0.4, 0.5, 0.6]])
    offsets = tuning.offsets_between(edges, target)
    expected = [0.5 / 0.1, 0.25 / 0.1, np.log(2) / 0.2, np.log(0.5) / 0.2]
    assert offsets[0] == pytest.approx(expected)
    assert tuning.moved_by(edges, offsets) == pytest.approx(target)


def test_a_quarter_of_the_sample_is_on_objects_and_the_rest_near_them(photos):
    photo = photos[1]._replace(truth=GRID[[12]], proposals=np.vstack([GRID, *[GRID[12] + 1] * 5]))
    boxes, classes, _ = tuning.sample_regions(photo, 8, np.random.default_rng(0))
    overlaps = iou(boxes, photo.truth)
    assert classes.tolist() == [2, 2, 0, 0, 0, 0, 0, 0]
    assert overlaps[:2].min() >= 0.5 > overlaps[2:].max() and overlaps.min() >= 0.1


@pytest.mark.parametrize("half", [False, True])
def test_pooling_has_torchvisions_values_and_gradients_but_not_its_backward_pass(half):
    torch.manual_seed(0)
    # Ties, boxes that overlap, one of a single cell, and one that leaves the map.
    maps = torch.randint(-3, 3, (2, 5, 9, 12)).float().requires_grad_()
    boxes = [torch.rand(count, 2, 2).sort(dim=1)[0].flatten(1) * 150 for count in (6, 3)]
    boxes[1][:2] = torch.tensor([[20, 20, 20, 20], [100, 100, 400, 400]])
    weights = torch.randn(9, 5, 7, 7)
    with torch.autocast("cpu", enabled=half):
        ours, theirs = (pool(maps, boxes, 7, 1 / 16) for pool in (repeatable_roi_pool, roi_pool))
    assert torch.equal(ours, theirs)
    gradients = [torch.autograd.grad(pooled, maps, weights)[0] for pooled in (ours, theirs)]
    torch.testing.assert_close(*gradients)


def test_a_step_of_tuning_never_runs_torchvisions_backward_pass(network, photos):
    with torch.autograd.profiler.profile() as profile:
        tuning.tune(detector(network), photos, TuningSettings(steps=1, regions=4))
    called = {event.name for event in profile.function_events}
    assert "aten::convolution_backward" in called
    assert not any("roi_pool_backward" in name for name in called)


def test_a_vgg_on_a_processor_gives_what_its_plain_layers_give(monkeypatch):
    torch.manual_seed(0)
    vgg = VGG([16, "M", 16, "M", 32, "M", 32, "M", 32, "M"], mlp_ratio=1 / 64).eval()
    monkeypatch.setattr("crossground.encoders.regions.fast_rcnn.load_timm", lambda *_: vgg)
    encoder = FastRcnnRegions(FastRcnnSettings(kind="fast_rcnn", model="vgg"), "cpu", "float32")
    batch, edges = torch.randn(2, 3, 97, 129), torch.rand(5, 2, 2).sort(dim=1)[0].flatten(1)
    with torch.inference_mode():
        found = encoder.encode(batch, edges.split([2, 3]))
        boxes = (edges * torch.tensor([128, 96, 128, 96])).split([2, 3])
        expected = vgg.pre_logits(roi_pool(vgg.features[:-1](batch), list(boxes), 7, 1 / 16))
    torch.testing.assert_close(torch.cat([rows for _, rows in found]), expected.flatten(1))


def test_the_loss_by_hand(network):
    model, logits = detector(network), [0.5, -1.0, 2.0]
    with torch.no_grad():
        model.classifier.weight.zero_(), model.regressor.weight.zero_()
        model.classifier.bias.copy_(torch.tensor(logits))
        model.regressor.bias.copy_(torch.tensor([9.0] * 8 + [1.0] * 4))
    edges = np.array([[0, 0, 0.5, 0.5], [0.2, 0.2, 1, 1]], "f4")
    offsets = np.array([[1, 1.5, 4, 1], [7, 7, 7, 7]], "f4")  # the background's do not count
    loss = model.loss(tuning.Sampled(torch.zeros(3, 64, 64), edges, np.array([2, 0]), offsets))
    smooth = 0.5 * 0.5**2 + (3 - 0.5)
    assert loss.item() == pytest.approx((smooth - log_softmax(logits)[[2, 0]].sum()) / 2, rel=1e-5)


@pytest.mark.slow
def test_tuning_finds_unseen_squares_and_its_weights_feed_the_regions(network, photos, tmp_path):
    model = detector(network)
    settings = TuningSettings(steps=150, regions=12, optimizer="adam", learning_rate=1e-3)
    tuning.tune(model, photos[4:], settings)
    for photo in photos[:4]:
        with torch.inference_mode():
            best = model.detect(photo, NAMES).nlargest(1, "score")
        assert best["name"].item() == NAMES[photo.classes[0] - 1]
        assert iou(best[CORNERS].to_numpy(), photo.truth) >= 0.5
    write_arrays(path := tmp_path / "tuned.safetensors", weights_of(model.network))
    fed = weights_of(detector(network, checkpoint=str(path)).network)
    np.testing.assert_equal(fed, weights_of(model.network))
    untuned = weights_of(detector(network).network)
    changed = {name.partition(".")[0] for name in fed if (fed[name] != untuned[name]).any()}
    assert changed == {"layer2", "layer3", "layer4"}


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_resumed_tuning_gives_the_same_weights(network, photos, optimizer, tmp_path):
    def run(checkpoint):
        model = detector(network)
        settings = TuningSettings(steps=3, regions=4, optimizer=optimizer)
        return tuning.tune(model, photos, settings, checkpoint=checkpoint), weights_of(model)

    whole = run(Checkpoint(tmp_path / "m", 2, "settings", []))  # it leaves step 2 behind
    assert (tmp_path / "m.checkpoint").exists()
    np.testing.assert_equal(run(Checkpoint(tmp_path / "m", 99, "settings", [])), whole)


@pytest.mark.slow
def test_the_workflow_tunes_and_then_encodes_with_those_weights(network, photos, corpus, tmp_path):
    (voc := tmp_path / "voc").mkdir()
    for number, photo in enumerate(photos[:4]):
        Image.open(photo.path).save(voc / f"{number}.jpg")
        corners = zip(("xmin", "ymin", "xmax", "ymax"), photo.truth[0] + 1, strict=True)
        box = "".join(f"<{name}>{edge}</{name}>" for name, edge in corners)
        entry = f"<object><name>{NAMES[number % 2]}</name><bndbox>{box}</bndbox></object>"
        (voc / f"{number}.xml").write_text(f"<annotation>{entry}</annotation>")
    schedule = {"data": "voc", "steps": 3, "proposals": 20, "optimizer": "adam"}
    regions = {"kind": "fast_rcnn", "model": network, "short_side": 64}
    parts = {"proposals": {"kind": "edgeboxes", "count": 5}, "phrases": {"kind": "fisher"}}
    parts["localizer"] = {"kind": "linear"}
    features = {
        "tuned": parts | {"regions": regions | {"checkpoint": "tune:voc2007", "tuning": schedule}},
        "plain": parts | {"regions": regions},
    }
    config = {
        "name": "full",
        "long_job_threads": 2,
        "datasets": {"flickr30k": {"path": str(corpus / "flickr30k"), "shards": 1}},
        "experiments": [{"dataset": "flickr30k", "features": list(features)}],
        "features": features,
    }
    (tmp_path / "c.json").write_text(json.dumps(config))
    shards = [f"results/full/features/flickr30k/{name}/regions/0.safetensors" for name in features]
    options = "-c1", "-s", ROOT / "Snakefile", "--configfile", "c.json"
    command("snakemake", *shards, *options, cwd=tmp_path)
    (weights,) = tmp_path.glob("resources/tuned/*.safetensors")
    assert read_arrays(weights)[0].keys() > weights_of(detector(network).network).keys()
    tuned, plain = (shard.rows(shard.ids[0]) for shard in (Shards([tmp_path / n]) for n in shards))
    assert tuned.shape == plain.shape and not np.array_equal(tuned, plain)

    # The default's `auto`, with the results alone and no GPU, encodes again with those weights.
    shutil.copytree(tmp_path / "results", tmp_path / "elsewhere/results")
    shutil.copytree(voc, tmp_path / "elsewhere/voc")
    features["tuned"]["regions"]["checkpoint"] = "auto"
    (tmp_path / "elsewhere/c.json").write_text(json.dumps(config | {"device": "cpu"}))
    forced = "-n", "--forcerun", shards[0]
    planned = command("snakemake", shards[0], *forced, *options, cwd=tmp_path / "elsewhere").stdout
    assert f"results/full/tuned/{weights.name}" in planned and "rule tune_fast_rcnn" not in planned
