"""A server on loopback that gives a folder's files, and misbehaves as an address asks it to."""

import shutil
import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """An address is /MANNER/FILE. `cut` and `busy` fail each file's first request."""

    def do_GET(self):
        manner, _, name = self.path.strip("/").partition("/")
        path = self.server.site / name
        if name in self.server.gone or not path.is_file():
            return self.send_error(404)
        probing = self.headers["Range"] == "bytes=0-0"
        self.server.asked[manner, name] += not probing
        first = self.server.asked[manner, name] == 1 and not probing
        if manner == "busy" and first:
            self.send_response(429)
            self.send_header("Retry-After", "2")
            return self.end_headers()
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        length = path.stat().st_size - start
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", length)
        if name.endswith(".gz"):
            self.send_header("Content-Encoding", "x-gzip")  # as old Apache servers do
        self.end_headers()
        with path.open("rb") as stream, suppress(ConnectionError):
            stream.seek(start)
            if manner == "wrong":
                self.wfile.write(stream.read()[::-1])
            elif manner == "cut" and first:
                self.wfile.write(stream.read(min(length // 2, 50 << 20)))
            else:
                shutil.copyfileobj(stream, self.wfile, 1 << 20)

    def log_message(self, *arguments):
        pass


@contextmanager
def mirror(site):
    """`url` is its address, and `dead` one that takes no connection. Files in `gone` give 404."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.dead = f"http://127.0.0.1:{unused.getsockname()[1]}"
        server.site, server.gone, server.asked = site, set(), Counter()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
