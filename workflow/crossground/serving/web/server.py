"""Serves the page on loopback, while another thread reads the pictures."""

import json
import secrets
import socket
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import uvicorn
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles

from crossground.data.pictures.images import checked_size
from crossground.data.pictures.thumbnails import jpeg_thumbnail
from crossground.errors import InputError, printable
from crossground.serving.index.index import Index, Where, caption_of
from crossground.serving.index.items import Items
from crossground.serving.search.gallery import GalleryItems
from crossground.serving.search.search_model import SearchModel
from crossground.serving.search.searcher import name_skipped
from crossground.shortage import ShortageError, naming_shortages

HOSTS, USUAL_PORT = ("127.0.0.1", "localhost"), 8765
UPLOAD_BYTES, QUERY_LENGTH, MOST_HITS, LISTED_SKIPS = 100_000_000, 2000, 600, 200
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
Top = Annotated[int, Query(ge=1, le=MOST_HITS)]


class Page:
    """The state behind the page. `prepare` runs while requests are answered.

    Attributes:
        secret: The first step of every address. It is no cookie, since a browser would give that
            to every other user's server on this machine too.
    """

    def __init__(
        self, model: SearchModel, items: Items, where: Where, detector: str | None = None
    ) -> None:
        self.secret = secrets.token_hex(24)
        self.detector = detector
        self._grounder: Any = None
        self.model, self.items, self.where = model, items, where
        self.index, self.stop = Index(model, items), threading.Event()
        self.stage, self.fault = "starting", ""
        self.edition = time.time_ns()  # an item's number means another picture at the next start
        self._first_count: tuple[float, int] | None = None
        self.index.rank(None, 1, where)  # a wrong filter is an error at once

    def prepare(self) -> None:
        try:
            with naming_shortages():
                self.model.text_encoder()
                self.stage = "reading"
                self.items.update(self.stop)
            name_skipped(self.items.skipped())
            self.stage = "ready"
        except Exception as error:  # the page must say so, whatever it was
            self.stage, self.fault = "failed", str(error)
            print(f"Error: {error}", file=sys.stderr)

    def status(self) -> dict[str, Any]:
        ready, skipped = self.items.ready, self.items.skipped()
        if isinstance(self.items, GalleryItems):  # of a table, only the chosen rows are read at all
            ready = ready[self.index.usable(self.where)]
        done = int(np.count_nonzero(ready))
        now = time.monotonic()
        left = None
        if self.stage == "reading" and done:
            since, before = self._first_count = self._first_count or (now, done)
            left = (len(ready) - done) * (now - since) / (done - before) if done > before else None
        about = {"title": self.items.title, "model": self.model.name, "fault": self.fault}
        about["edition"] = str(self.edition)
        counts = {"done": done, "total": len(ready), "seconds_left": left, "skips": len(skipped)}
        return (
            about | counts | {"stage": self.stage, "skipped": list(skipped.items())[:LISTED_SKIPS]}
        )

    def hits(self, query: str | bytes | int | None, top: int) -> Response:
        if self.stage == "starting" and query is not None:
            raise HTTPException(503, "The model is still loading.")
        return _json(
            [
                asdict(hit)
                | {
                    "number": n,
                    "caption": caption_of(hit, 120),
                    "picture": f"pictures/{self.edition}/{n}",
                }
                for n, hit in self.index.rank(query, top, self.where)
            ]
        )

    def boxes(self, number: int, phrases: str) -> Response:
        """The boxes of some phrases in a picture. The first call loads the detector."""
        path = self.items[self.indexed(number)].content
        with self.model.loading:
            from crossground.serving.boxes.grounder import Grounder

            images = self.model.images
            self._grounder = self._grounder or Grounder(self.detector, images.device, images.store)
            found = self._grounder.ground(path, phrases)
        return _json({"size": checked_size(path), "phrases": list(map(asdict, found))})

    def indexed(self, number: int) -> int:
        """Gives back an item's number, or a 404 if there is none or the filter leaves it out."""
        if not (0 <= number < len(self.items) and self.index.usable(self.where)[number]):
            raise HTTPException(404, "No such picture is in the index.")
        return number


def create_app(page: Page) -> FastAPI:
    off = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPI(openapi_url=None, telemetry=off)  # type: ignore[arg-type]

    @app.middleware("http")
    async def only_this_page(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Neither another user of this machine may reach the photos, nor another site through
        the user's browser."""
        host = request.headers.get("host", "")
        if host.rsplit(":", 1)[0] not in HOSTS:
            return _json({"detail": "Open this page as localhost."}, 400)
        _, given, *rest = f"{request.scope['path']}/".split("/")
        if not secrets.compare_digest(given.encode(errors="replace"), page.secret.encode()):
            return _json(
                {"detail": "Open the whole address that `crossground serve` printed."}, 403
            )
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        foreign |= request.headers.get("origin", f"http://{host}") != f"http://{host}"
        if foreign and any(rest):
            return _json({"detail": "Only this page may ask."}, 403)
        try:
            with naming_shortages():
                response = await answer(request)
        except ShortageError as error:
            response = _json({"detail": str(error)}, 507)
        response.headers.update({k: v for k, v in HEADERS.items() if k not in response.headers})
        return response

    @app.exception_handler(InputError)
    def refused(request: Request, error: InputError) -> Response:
        return _json({"detail": str(error)}, 422)

    routes = APIRouter(prefix=f"/{page.secret}")

    @routes.get("/api/status")
    def status() -> Response:
        return _json(page.status())

    @routes.get("/api/search")
    def by_text(q: str = "", top: Top = 60) -> Response:
        return page.hits(_short(q) or None, top)

    @routes.get("/api/boxes/{number}")
    def boxes(number: int, q: str) -> Response:
        return page.boxes(number, _short(q))

    @routes.get("/api/similar/{number}")
    def by_item(number: int, top: Top = 60) -> Response:
        return page.hits(page.indexed(number), top)

    @routes.post("/api/picture")
    async def by_upload(request: Request, top: Top = 60) -> Response:
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            if len(content) > UPLOAD_BYTES:
                raise HTTPException(413, f"The picture is larger than {UPLOAD_BYTES // 10**6} MB.")
        return await run_in_threadpool(page.hits, bytes(content), top)

    @routes.get(f"/pictures/{page.edition}/{{number}}")
    def picture(number: int, side: Annotated[int, Query(ge=16, le=2400)] = 400) -> Response:
        """A picture as a JPEG that is made here, never as the file's own bytes."""
        content = jpeg_thumbnail(page.items[page.indexed(number)].content, side, 85)
        cached = {"Cache-Control": "private, max-age=3600"}
        return Response(content, media_type="image/jpeg", headers=cached)

    app.include_router(routes)
    app.mount(routes.prefix, StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOSTS[0], USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"port {port}: {error.strerror}") from None


def run(page: Page, listening: socket.socket, browser: bool) -> None:
    address = f"http://{HOSTS[0]}:{listening.getsockname()[1]}/{page.secret}/"
    print(f"Model: {printable(page.model.name)}\nOpen {address} (Ctrl-C stops)", file=sys.stderr)
    reader = threading.Thread(target=page.prepare, daemon=True)
    reader.start()
    config = uvicorn.Config(create_app(page), log_level="warning", access_log=False)
    try:
        with _opened(address) if browser and sys.stdout.isatty() else nullcontext():
            uvicorn.Server(config).run([listening])
    except KeyboardInterrupt:
        pass
    finally:
        page.stop.set()
        if page.stage == "reading":
            reader.join()  # it stores what it has encoded


@contextmanager
def _opened(address: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="crossground-") as private:  # only its owner may enter
        start = forwarding_page(Path(private), address).as_uri()
        threading.Thread(target=webbrowser.open, args=[start], daemon=True).start()
        yield


def forwarding_page(folder: Path, address: str) -> Path:
    """Writes a page that forwards to the address. The browser is given that file, since every
    user can read a program's arguments."""
    page = folder / "open.html"
    page.write_text(
        f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">'
        f'<title>crossground</title><a href="{address}">Open the search page</a>',
        encoding="utf-8",
    )
    return page


def _short(text: str) -> str:
    if len(text) > QUERY_LENGTH:
        raise InputError(f"The text is longer than {QUERY_LENGTH:,} characters.")
    return text.strip()


def _json(content: Any, status: int = 200) -> Response:
    """A JSON response in ASCII, since a file's name may hold bytes that are no text."""
    return Response(json.dumps(content), status, media_type="application/json")
