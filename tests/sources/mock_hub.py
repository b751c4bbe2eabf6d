"""Stands in for Hugging Face on loopback. The statuses and headers of its refusals are those that
huggingface_hub's `hf_raise_for_status` tells apart."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "a" * 40
LISTING = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?/?")
FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class Hub(ThreadingHTTPServer):
    """`models` has each name's folder. `downloaded` lists the files that were sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.models, self.gated, self.downloaded = {}, set(), []
        self.refusal = None  # a status and headers, for every request
        self.address = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        name = form = revision = file = None
        if asked := LISTING.fullmatch(path):
            name, form, revision = asked.groups()
        elif asked := FILE.fullmatch(path):
            name, revision, file = asked.groups()
        if hub.refusal:
            self.answer(*hub.refusal)
        elif name not in hub.models:
            self.answer(401, {"X-Error-Message": "Invalid username or password."})
        elif revision not in (None, "main", COMMIT):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif file is None:
            self.answer(200, {}, json.dumps(self.listing(name, form)).encode())
        elif name in hub.gated:  # anyone may list a gated model's files
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif not (hub.models[name] / file).is_file():
            self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        else:
            content = (hub.models[name] / file).read_bytes()
            if self.command == "GET":
                hub.downloaded.append(file)
            self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": _tag(content)}, content)

    do_HEAD = do_GET

    def listing(self, name, form):
        folder = self.server.models[name]
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        if form == "tree":
            return [
                {"type": "file", "path": file, "size": len(content), "oid": _tag(content)}
                for file, content in files.items()
            ]
        return {"id": name, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _tag(content):
    return hashlib.sha1(content).hexdigest()
