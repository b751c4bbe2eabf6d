import gzip
import hashlib
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import urllib3

from crossground.sources.download import download
from crossground.sources.pascal_images import download_images
from helpers import ROOT, command, refusal

BODY = np.random.default_rng(0).bytes(3 << 20)
ZIPPED = gzip.compress(BODY, 1)
SUM = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        seen, name = self.server.seen, self.path.strip("/")
        seen.append((name, self.headers["Range"]))
        first = sum(path == name for path, _ in seen) == 1
        if name.startswith("missing") or (name == "busy" and first):
            return self.send_error(503 if name == "busy" else 404)
        if name == "resets" and first:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if name.startswith("wait") and first:
            self.send_response(429)
            self.send_header("Retry-After", name[4:])
            return self.end_headers()
        bodies = {
            "wrong": BODY[::-1],
            "page": b"<!DOCTYPE html><p>Quota exceeded",
            "x-gzip": ZIPPED,
        }
        body = bodies.get(name.partition("/")[0], BODY)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * (name != "no-ranges")
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        if name == "x-gzip":
            self.send_header("Content-Encoding", name)
        self.end_headers()
        cut = name == "truncated" or (first and name in ("drops", "no-ranges", "x-gzip"))
        self.wfile.write(body[start : 1_500_000 if cut else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def test_mirrors_are_tried_in_order_until_one_is_right(server, tmp_path):
    names = ["missing", "page", "wrong", "good", "never"]
    download([f"{server.url}/{name}" for name in names], tmp_path / "f.bin", SUM, pause=0)
    assert [name for name, _ in server.seen] == names[:-1]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]


@pytest.mark.parametrize(
    ("name", "resumes"),
    [("drops", True), ("no-ranges", True), ("x-gzip", True), ("busy", False), ("resets", False)],
)
def test_an_interrupted_download_goes_on(server, tmp_path, name, resumes):
    download([f"{server.url}/{name}"], tmp_path / "f.bin", SUM, pause=0)
    assert [bool(wanted) for _, wanted in server.seen] == [False, resumes]
    assert (tmp_path / "f.bin").read_bytes() == BODY


def test_a_gz_file_that_the_server_calls_encoded_stays_compressed(server, tmp_path):
    download([f"{server.url}/x-gzip"], tmp_path / "f.tar.gz", None, pause=0)
    assert (tmp_path / "f.tar.gz").read_bytes() == ZIPPED


def test_the_servers_wait_is_kept_unless_it_is_very_long(server, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", (waits := []).append)
    urls = [f"{server.url}/wait{seconds}" for seconds in (7200, 37)]
    assert download(urls, tmp_path / "f.bin", SUM) == urls[1] and waits == [37]


def test_a_cut_is_noticed_where_urllib3_is_lenient(server, tmp_path, monkeypatch):
    """As version 1 of it is."""
    lenient = property(lambda self: False, lambda self, value: None)
    monkeypatch.setattr(urllib3.HTTPResponse, "enforce_content_length", lenient, raising=False)
    assert "truncated" in refusal(download, [f"{server.url}/truncated"], tmp_path / "f", None, 0)


@pytest.mark.parametrize(
    ("name", "checksum", "cause"),
    [
        ("truncated", None, "truncated"),
        ("wrong", SUM, "wrong checksum"),
        ("page", None, "web page"),
    ],
)
def test_a_bad_file_never_takes_the_name(server, tmp_path, name, checksum, cause):
    message = refusal(download, [f"{server.url}/{name}"], tmp_path / "f.bin", checksum, pause=0)
    assert f"{server.url}/{name}: " in message and cause in message
    assert not (tmp_path / "f.bin").exists()


def test_pascal_images_are_checked_as_a_set(server, tmp_path):
    page = tmp_path / "index.html"
    page.write_text('<img src="cat/b.jpg"><img src="dog/a.jpg">')
    missing, wrong, good = (
        f"{server.url}/{at}/{{name}}" for at in ("missing", "wrong", "{category}")
    )
    listing = hashlib.sha256(f"{SUM}  a.jpg\n{SUM}  b.jpg\n".encode()).hexdigest()
    download_images(page, [missing, good], tmp_path / "first", listing)
    assert [name for name, _ in server.seen] == ["missing/a.jpg", "dog/a.jpg", "cat/b.jpg"]
    assert "wrong checksum" in refusal(download_images, page, [wrong], tmp_path / "images", listing)
    download_images(page, [wrong, good], tmp_path / "images", listing)
    found = {path.name: path.read_bytes() for path in (tmp_path / "images").iterdir()}
    assert found == {"a.jpg": BODY, "b.jpg": BODY}


@pytest.mark.slow
def test_offline_the_workflow_shows_the_terms_the_address_and_the_way_out(closed_port, tmp_path):
    name = "flickr30k/flickr30k-images.zip"
    (tmp_path / "c.yaml").write_text(f"downloads: {{{name}: {{urls: ['{closed_port}/i.zip']}}}}")
    arguments = [
        f"resources/downloads/{name}",
        "-c1",
        "-s",
        ROOT / "Snakefile",
        "--configfile",
        "c.yaml",
    ]
    done = command("snakemake", *arguments, cwd=tmp_path, check=False, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and "trying again" not in done.stdout
    assert done.stdout.index("non-commercial") < done.stdout.index(
        f"{closed_port}/i.zip: cannot be"
    )
    for advice in ("data_dir", "make demo", "Without a GPU"):
        assert advice in done.stdout
