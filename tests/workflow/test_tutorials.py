"""Each tutorial's blocks, in order, as a reader would type them. The pretrained models are tiny
stand-ins in a Hugging Face cache of their own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
import requests
import torch

import warm
from crossground.demo.pictures import draw_pictures
from crossground.serving.models.pretrained import DEFAULT_DETECTOR, DEFAULT_MODEL
from helpers import ROOT, planned_jobs
from networks import save_detector, save_dual

FINISHED = 10  # how many photos the reader corrects


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    cache = tmp_path_factory.mktemp("hub")

    def snapshot(name):
        repository, revision = name.split("@")
        return cache / f"models--{repository.replace('/', '--')}/snapshots/{revision}"

    torch.manual_seed(0)
    save_dual("siglip", snapshot(DEFAULT_MODEL))
    save_detector(snapshot(DEFAULT_DETECTOR))
    return cache


@pytest.fixture
def follow(hub, tmp_path):
    """Gives what each command printed."""
    (tmp_path / "photos").mkdir()
    rows = []
    for number, (label, image, captions) in enumerate(draw_pictures(np.random.default_rng(0), 4)):
        image.save(tmp_path / f"photos/{number}.jpg")
        rows.append({"image": f"photos/{number}.jpg", "text": captions[0], "label": label})
    pd.DataFrame(rows).to_csv(tmp_path / "pairs.csv", index=False)
    environment = os.environ | {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"}
    environment["PATH"] = f"{warm.programs()}:{os.environ['PATH']}"

    def followed(name, folder=tmp_path):
        options = {"cwd": folder, "env": environment, "text": True}
        page, said = (ROOT / f"docs/tutorials/{name}.md").read_text("utf-8"), []
        for kind, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if kind == "yaml":
                (folder / block.split()[1]).write_text(block)
            elif kind == "python":
                said.append(typed([sys.executable, "-c", block], options))
            elif block.startswith("crossground serve"):
                said.append(served(block, options))
            elif kind == "sh":
                said += [typed(["sh", "-c", line], options) for line in block.splitlines()]
        return said

    return followed


def typed(arguments, options):
    done = subprocess.run(arguments, capture_output=True, check=False, **options)
    is_small_machine = re.search(r"(?m)^fault +(Disk|Memory)", done.stdout)  # `check` says so
    assert done.returncode == 0 or is_small_machine, (
        arguments,
        done.stdout[-3000:],
        done.stderr[-3000:],
    )
    return done.stdout or done.stderr


def served(line, options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*line.split(), "--port", port], **streams, **options) as server:
        try:
            address = next(filter(None, map(re.compile(r"http://\S+").search, server.stdout)))
            if "--review" in line:
                finish_some_photos(address[0])
            return build_opener(ProxyHandler({})).open(address[0], timeout=60).read().decode()
        finally:
            server.send_signal(signal.SIGINT)


def finish_some_photos(address):
    """Sends what the box editor sends."""
    done = {"boxes": [{"name": "dog", "box": [10, 20, 59, 59]}], "done": True, "version": 0}
    for photo in requests.get(f"{address}v1/boxes").json()["photos"][:FINISHED]:
        requests.post(f"{address}v1/boxes/correct", json=done | {"name": photo["name"]})


def test_search_my_photos(follow, tmp_path):
    _, similar, _, printed, page = follow("search")
    hits = json.loads((tmp_path / "hits.json").read_text())
    assert json.loads(similar)[0]["id"] == "1.jpg" and "<dialog" in page
    assert printed.split()[::2] == [hit["id"] for hit in hits] and len(hits) == 3


def test_audit_and_adapt_on_my_table(follow, tmp_path):
    _, checked, ran, *searches = follow("adapt")
    assert len(pd.read_parquet(tmp_path / "audit/audit.parquet")) == 24
    assert "Every row can be read" in checked and "Best on validation" in ran
    assert all(json.loads(output) for output in searches)
    logs = list(tmp_path.glob("results/mine/logs/encode_*/*/*/*"))
    assert logs and all("encoded 0," in log.read_text() for log in logs)


def test_label_and_train_on_my_boxes(follow, tmp_path):
    grounded, _, _, trained, _, ran, _ = follow("label")
    assert [grounding["phrase"] for grounding in json.loads(grounded)] == ["A dog", "a red car"]
    assert f"{FINISHED} finished photos" in trained and "AP50" in ran
    corrected, better = (
        json.loads((tmp_path / name).read_text()) for name in ("boxes.json", "better.json")
    )
    assert [box["bbox"] for box in corrected["annotations"]].count([10, 20, 50, 40]) == FINISHED
    assert len(list(tmp_path.glob("yolo/labels/*/*.txt"))) == len(better["images"]) == 24


def test_reproduce_the_papers(follow, demo, tmp_path):
    """In a copy of the finished demo, to spare a second one."""
    ran, checked, subset, full, table, changed = follow(
        "reproduce", shutil.copytree(demo, tmp_path / "copy")
    )
    assert "Best on validation" in ran and "Time" in checked and "cross_specificity" in table
    assert planned_jobs(full)["encode_regions"] > planned_jobs(subset)["encode_regions"]
    assert "train_structured" in planned_jobs(changed) and "rank" not in planned_jobs(changed)


def test_classify_my_photos(follow, tmp_path):
    rows = pd.read_csv(tmp_path / "pairs.csv")
    for row in rows.groupby("label").head(3).iloc[2:].itertuples():  # which leaves a small class
        folder = tmp_path / "sorted" / f"My-{row.label.title()}"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / row.image, folder)
    by_names, ran, classified, found = follow("classify")
    assert "Classified 24 photos" in by_names and "Classified 24 photos" in classified
    assert "Photo to class: test accuracy" in ran and "Recall@1" not in ran and json.loads(found)
    run = tmp_path / "results/sorted"
    assert not list(run.glob("logs/fit_classifiers")) and list(run.glob("logs/tune_images"))
    assert "How many test pictures of each class" in (run / "report.html").read_text("utf-8")
    measured = pd.read_parquet(run / "predictions/classes.parquet")
    measured = measured.query("job == 'classify' and seed == 0").fillna({"predicted": ""})
    served = pd.read_csv(tmp_path / "labels.csv").set_index("id")["label"].fillna("")
    assert list(served[[Path(name).name for name in measured["id"]]]) == list(measured["predicted"])
