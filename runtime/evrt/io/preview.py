"""A live picture on a web page, served on loopback. It costs nothing while nobody looks."""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from evrt import drawing
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.results import Window

_FRAME_S = 1 / 20
_PAGE = b"""<!doctype html><meta charset="utf-8"><title>evrt preview</title>
<body style="margin:0;background:#0e1016;color:#ccc">
<img src="/stream" alt="Waiting for events" style="width:100vw;height:100vh;object-fit:contain;display:block">
"""


class Preview(ThreadingTCPServer):
    """Port 0 takes any free port; `url` tells which."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int) -> None:
        self._latest: tuple[Sensor, list[Window]] = (1, 1), []
        self.closed = threading.Event()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"The preview cannot use port {port}: {error.strerror}. Choose another with --preview-port."
            ) from error
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def show(self, sensor: Sensor, window: Window) -> None:
        earlier_sensor, earlier = self._latest
        follows = earlier_sensor == sensor and earlier and earlier[-1].t_start < window.t_start
        self._latest = sensor, drawing.recent([*earlier, window]) if follows else [window]

    def pictures(self) -> Iterator[bytes]:
        """A JPEG whenever there is something new, until the preview closes."""
        shown: Sequence[Window] = []
        while not self.closed.wait(_FRAME_S):
            sensor, windows = self._latest
            if windows and windows is not shown:
                shown, jpeg = windows, io.BytesIO()
                drawing.draw(windows, sensor).save(jpeg, "JPEG", quality=85)
                yield jpeg.getvalue()

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Preview

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            super().handle()

    def do_GET(self) -> None:
        # Another site can point its own name at 127.0.0.1 to watch the camera, but it cannot forge Host.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._begin("text/html")
            self.wfile.write(_PAGE)
        elif self.path == "/stream":
            self._begin("multipart/x-mixed-replace; boundary=frame")
            self.wfile.write(b"--frame\r\n")
            for jpeg in self.server.pictures():
                part = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n--frame\r\n"
                self.wfile.write(part % (len(jpeg), jpeg))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, *_: Any) -> None:
        """Requests are not worth a line on stderr."""

    def _begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
