"""Downloads from an unreliable server on the loopback interface."""

import collections
import email.utils
import http.server
import threading
from types import SimpleNamespace

import pytest

from gmdata import InputError
from gmdata.dataset import download
from gmdata.synthetic import encode_dng, render_scene
from tests.gmdata.dataset.helpers import RAISE_NAMES, build_dataset, format_raise_table
from tests.support import write_file

FILES = {name: encode_dng(render_scene(seed, (64, 96))) for seed, name in enumerate(RAISE_NAMES)}
FIRST_NAME = RAISE_NAMES[0]
CURRENT_TIME = 1_800_000_000


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers the nth request for a file with the nth behaviour in `server.behaviours`, or else the last."""

    def do_GET(self):
        server, name = self.server, self.path[1:-4]
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.offsets[name].append(offset)
        server.if_range = self.headers.get("If-Range")
        behaviours = server.behaviours.get(name, ["complete"])
        behaviour = behaviours[min(len(server.offsets[name]), len(behaviours)) - 1]
        if isinstance(behaviour, int):
            self.send_headers(behaviour, {"Content-Length": 0})
            return
        data = b"<html>Please log in</html>" if behaviour == "html" else server.files[name]
        is_outdated = server.if_range is not None and server.if_range not in server.headers.values()
        if "no ranges" in behaviour or (is_outdated and "no if-range" not in behaviour):
            offset = 0
        headers = {} if "no length" in behaviour else {"Content-Length": len(data[offset:])}
        if offset >= len(data):
            self.send_headers(416, headers | {"Content-Range": f"bytes */{len(data)}"})
        elif offset:
            self.send_headers(206, headers | {"Content-Range": f"bytes {offset}-{len(data) - 1}/{len(data)}"})
        else:
            self.send_headers(200, headers)
        self.wfile.write(data[offset : offset + 3000] if "drop" in behaviour else data[offset:])

    def send_headers(self, status, headers):
        self.send_response(status)
        for key, value in (headers | self.server.headers).items():
            self.send_header(key, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.headers, server.behaviours = dict(FILES), {}, {}
        server.offsets, server.delays = collections.defaultdict(list), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(download, "time", SimpleNamespace(sleep=server.delays.append, time=lambda: CURRENT_TIME))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def table(server, tmp_path):
    return write_file(tmp_path / "RAISE.csv", format_raise_table(server.url).encode())


def download_first_file(server, directory, behaviours):
    server.behaviours[FIRST_NAME] = behaviours
    download.download_file(f"{server.url}/{FIRST_NAME}.NEF", directory / "a.NEF")
    return [path.read_bytes() for path in directory.iterdir()]


@pytest.mark.parametrize(
    "behaviours",
    [
        ["drop"],
        [503, 429, "drop", 500, "complete"],
        ["drop", "no ranges"],
        ["drop, no length", "no length"],
        ["no length"],
        ["no length, no ranges"],
    ],
    ids=str,
)
def test_download_completes_despite_interruptions(server, tmp_path, behaviours):
    assert download_first_file(server, tmp_path, behaviours) == [FILES[FIRST_NAME]]


@pytest.mark.parametrize(
    ("header", "expected_delay"),
    [("7", 7), (email.utils.formatdate(CURRENT_TIME + 9, usegmt=True), 9), ("invalid", 0.25), ("-3", 0.25)],
)
def test_retry_waits_for_retry_after(server, tmp_path, header, expected_delay):
    server.headers = {"Retry-After": header}
    download_first_file(server, tmp_path, [429, "complete"])
    assert server.delays == [expected_delay]


def test_excessive_retry_after_fails_without_waiting(server, tmp_path):
    server.headers = {"Retry-After": "86400"}
    with pytest.raises(InputError, match="Retry-After of 86400 s"):
        download_first_file(server, tmp_path, [503])
    assert server.delays == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("behaviour", ["complete", "no if-range"])
@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_changed_file_is_downloaded_from_the_start(server, tmp_path, header, behaviour):
    server.headers = {header: '"old"'}
    with pytest.raises(InputError):
        download_first_file(server, tmp_path, ["drop", 404])
    assert server.if_range == '"old"'
    server.headers = {header: '"new"'}
    server.files[FIRST_NAME] = FILES[FIRST_NAME][::-1]
    assert download_first_file(server, tmp_path, [behaviour]) == [FILES[FIRST_NAME][::-1]]


def test_failed_downloads_are_bounded_reported_and_retried(server, table, tmp_path):
    server.behaviours = dict(zip(RAISE_NAMES, [[404], ["drop", 500], ["html"], ["drop, no ranges"]], strict=False))
    first = build_dataset(table, tmp_path / "set", test=1)
    assert [failure.source for failure in first.failures] == [f"{name}.NEF" for name in RAISE_NAMES[:4]]
    assert [len(server.offsets[name]) for name in RAISE_NAMES] == [1, 6, 1, 6, 1, 1]
    assert f"{server.url}/{FIRST_NAME}.NEF" in (tmp_path / "set/failures.csv").read_text()

    server.behaviours = {}
    server.offsets.clear()
    second = build_dataset(table, tmp_path / "set", test=1)
    assert second.built_count == 4
    assert second.failures == []
    assert len(second.dataset.pairs("test")) == 1
    assert server.offsets == dict(zip(RAISE_NAMES, [[0], [3000], [0], [3000]], strict=False))
    assert "long_side=3840" in second.dataset.entries[0].recipe
    assert "Owner" not in (tmp_path / "set/manifest.csv").read_text()


def test_existing_file_is_kept_when_it_cannot_be_decoded(table, tmp_path):
    path = write_file(tmp_path / f"nef/{FIRST_NAME}.NEF", b"user data")
    (failure,) = build_dataset(table, tmp_path / "set", downloads=tmp_path / "nef").failures
    assert "existed before this build" in failure.reason
    assert path.read_bytes() == b"user data"


def test_download_directory_and_filters_are_remembered(table, tmp_path):
    build_dataset(table, tmp_path / "set", downloads=tmp_path / "nef", cameras=["D70"])
    assert build_dataset(table, tmp_path / "set").built_count == 0
    assert build_dataset(table, tmp_path / "set", reset=["camera"]).built_count == 3
    assert len(list((tmp_path / "nef").iterdir())) == 6
    assert not (tmp_path / "set/downloads").exists()
