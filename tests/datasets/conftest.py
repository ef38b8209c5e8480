"""Servers on the loopback address, in place of every real host, and an empty cache."""

import contextlib
import http.server
import threading

import pytest

from tsjax.datasets import download, mirrors, published


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves its server's `pages`. A page is bytes, None to hang up, or a promised length."""

    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, b"")
        if page is None:
            return
        if not self.headers["User-Agent"].startswith("tsjax"):
            return self.send_error(403)
        self.send_response(200 if self.path in self.server.pages else 404)
        self.send_header("Content-Length", page if isinstance(page, int) else len(page))
        self.end_headers()
        self.wfile.write(b"PK" if isinstance(page, int) else page)

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked = {}, []
        server.root = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return download.cache_folder()


@pytest.fixture
def hosts(monkeypatch):
    """The archive's site, its mirror and Zenodo. The first also stands for the publishers."""
    with serving() as site, serving() as mirror, serving() as zenodo:
        monkeypatch.setattr(mirrors, "ZIP_URLS", [f"{s.root}/{{name}}.zip" for s in (site, mirror)])
        monkeypatch.setattr(mirrors, "ZENODO_URL", f"{zenodo.root}/records/{{record}}")
        for name, file in published.FILES.items():
            local = file._replace(url=f"{site.root}/{file.name}")
            monkeypatch.setitem(published.FILES, name, local)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TSJAX_OFFLINE", "0")
        yield site, mirror, zenodo
