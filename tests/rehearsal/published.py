"""Lays a few images of each real data set out as their publishers do, with all annotations."""

import io
import re
import shutil
import tarfile
import zipfile
from collections import defaultdict
from pathlib import Path

import stand_ins
from PIL import Image

from crossground.data.pascal_page import read_page
from crossground.data.words import words

PASCAL_PER_CLASS = 8
WIKIPEDIA_PER_CLASS = {"train": 8, "test": 3}
VOC_PHOTOS = 20
FLICKR = {"train": 48, "val": 12, "test": 12}


def publish(data, site):
    """`site` gets each file under its name in the config's `downloads`."""
    for name in ("pascal50s", "wikipedia", "flickr30k", "voc2007", "opencv", "word2vec"):
        (site / name).mkdir(parents=True)
    pascal(data / "pascal50s", site / "pascal50s")
    wikipedia(data / "wikipedia", site / "wikipedia", data / "pascal50s")
    vocabulary = flickr(data / "flickr30k", site / "flickr30k")
    voc(data / "voc", site / "voc2007", data / "pascal50s")
    stand_ins.write_edge_model(site / "opencv/model.yml.gz")
    stand_ins.write_word_vectors(
        site / "word2vec/GoogleNews-vectors-negative300.bin.gz", vocabulary
    )


def pascal(source, site):
    chosen = defaultdict(list)
    for entry in read_page(source / "index.html"):
        if len(chosen[entry.category]) < PASCAL_PER_CLASS:
            chosen[entry.category].append(entry.name)
            (site / "images" / entry.category).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(
                source / "images" / entry.name, site / "images" / entry.category / entry.name
            )
    names = [name.encode() for split_ids in chosen.values() for name in split_ids]
    head, *rows = re.split(rb'(?=<img src=")', (source / "index.html").read_bytes())
    kept = [row for row in rows if any(name in row for name in names)]
    (site / "index.html").write_bytes(b"".join([head, *kept]))
    shutil.copyfile(source / "pascal50S.mat", site / "pascal50S.mat")


def wikipedia(source, site, lender):
    """Where the real article or image is missing, PASCAL's captions or photo stand in."""
    for path in [*source.glob("*.list"), source / "raw_features.mat"]:
        shutil.copyfile(path, site / path.name)
    categories = (source / "categories.list").read_text().split()
    real = {path.name: path for path in (source / "sample").rglob("*")}
    lent, files = iter(read_page(lender / "index.html")), {}
    for split, count in WIKIPEDIA_PER_CLASS.items():
        name = f"{split}set_txt_img_cat.list"
        rows = [line.split() for line in (source / name).read_text().splitlines()]
        rows.sort(key=lambda row: f"{row[0]}.xml" not in real)
        rows = [row for n in range(1, 11) for row in [r for r in rows if r[2] == str(n)][:count]]
        files[name] = "".join("\t".join(row) + "\n" for row in rows).encode()
        for text, image, label in rows:
            category, entry = categories[int(label) - 1], next(lent)
            made = stand_ins.article(text, category, entry.captions * 3).encode()
            article = real.get(f"{text}.xml")
            files[f"texts/{text}.xml"] = article.read_bytes() if article else made
            photo = real.get(f"{image}.jpg", lender / "images" / entry.name)
            files[f"images/{category}/{image}.jpg"] = photo.read_bytes()
    _write_tar(site / "wiki_top10cats.tar.gz", "w:gz", "wikipedia_dataset", files)


def voc(source, site, lender):
    """PASCAL-50S's photos and their boxes stand in for VOC2007's."""
    with tarfile.open(source / "annotations.tar.xz") as archive:
        members = [member for member in archive if member.name.endswith(".xml")][:VOC_PHOTOS]
        boxes = {Path(member.name).stem: archive.extractfile(member).read() for member in members}
    files = {f"Annotations/{key}.xml": content for key, content in boxes.items()}
    files |= {f"JPEGImages/{key}.jpg": (lender / f"images/{key}.jpg").read_bytes() for key in boxes}
    keys = list(boxes)
    for name, listed in {"train": keys[::2], "val": keys[1::2], "trainval": keys}.items():
        files[f"ImageSets/Main/{name}.txt"] = "\n".join(listed).encode()
    _write_tar(site / "VOCtrainval_06-Nov-2007.tar", "w", "VOCdevkit/VOC2007", files)


def _write_tar(path, mode, folder, files):
    with tarfile.open(path, mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def flickr(source, site):
    """The split lists start with the photos that are here. Returns the captions' words."""
    with tarfile.open(source / "annotations.tar.xz") as archive:
        annotations = {
            "/".join(member.name.split("/")[-2:]): archive.extractfile(member).read()
            for member in archive
            if member.isfile()
        }
    with zipfile.ZipFile(site / "annotations.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in annotations.items():
            archive.writestr(name, content)
    reduced = zipfile.ZipFile(source / "subset/images-224.zip")
    with reduced, zipfile.ZipFile(site / "flickr30k-images.zip", "w") as archive:
        for split, count in FLICKR.items():
            official = (source / f"{split}.txt").read_text().split()
            whole = [key for key in official if (source / f"full-size/{key}.jpg").exists()]
            small = (source / f"subset/{split}.txt").read_text().split()
            ordered = list(dict.fromkeys(whole + small + official))
            (site / f"{split}.txt").write_text("\n".join(ordered) + "\n")
            for key in ordered[:count]:
                name = f"flickr30k-images/{key}.jpg"
                if key in whole:
                    archive.write(source / f"full-size/{key}.jpg", name)
                else:
                    size = _size(annotations[f"Annotations/{key}.xml"])
                    with archive.open(name, "w") as photo:
                        Image.open(reduced.open(name)).resize(size).save(photo, "JPEG", quality=92)
                archive.writestr(f"__MACOSX/flickr30k-images/._{key}.jpg", b"\0\5\26\7")
    captions = (content for name, content in annotations.items() if name.startswith("Sentences/"))
    return {word for caption in captions for word in words(caption.decode())}


def _size(annotation):
    return [int(re.search(rb"<%b>(\d+)" % side, annotation)[1]) for side in (b"width", b"height")]
