import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crossground.sources.download import download
from crossground.sources.pascal_images import download_images
from helpers import ROOT, command, refusal

BODY = bytes(range(256)) * 12_288  # 3 MiB
SUM = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        seen, name = self.server.seen, self.path.strip("/")
        seen.append((name, self.headers["Range"]))
        first = sum(path == name for path, _ in seen) == 1
        if name.startswith("missing") or (name == "busy" and first):
            return self.send_error(503 if name == "busy" else 404)
        body = {"wrong": BODY[::-1], "page": b"<!DOCTYPE html><p>Quota exceeded"}.get(name, BODY)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * (name != "no-ranges")
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        cut = name == "truncated" or (first and name in ("drops", "no-ranges"))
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
    ("name", "second_range"),
    [("drops", "bytes=1048576-"), ("no-ranges", "bytes=1048576-"), ("busy", None)],
)
def test_an_interrupted_download_goes_on(server, tmp_path, name, second_range):
    download([f"{server.url}/{name}"], tmp_path / "f.bin", SUM, pause=0)
    assert server.seen == [(name, None), (name, second_range)]
    assert (tmp_path / "f.bin").read_bytes() == BODY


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
    urls = [server.url + "/missing/{name}", server.url + "/{category}/{name}"]
    assert "wrong checksum" in refusal(download_images, page, urls, tmp_path / "images", "0" * 64)
    listing = hashlib.sha256(f"{SUM}  a.jpg\n{SUM}  b.jpg\n".encode()).hexdigest()
    download_images(page, urls, tmp_path / "images", listing)
    assert sorted(path.name for path in (tmp_path / "images").iterdir()) == ["a.jpg", "b.jpg"]
    assert len(server.seen) == 4  # the second call fetched nothing again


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
    for advice in ("data_dir", "make demo", "No GPU was found"):
        assert advice in done.stdout
