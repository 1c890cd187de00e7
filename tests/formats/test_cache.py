import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest

from loopcast.core.errors import InputError, LoopcastError
from loopcast.formats import cache as derived


def test_remote_files_are_copied_once_for_each_version(write):
    local = write("here")
    assert derived.get_local_copy(local) == local
    memory = fsspec.filesystem("memory")
    location = "memory://files/a.hic"
    memory.pipe(location, b"one")
    with ThreadPoolExecutor(4) as pool:
        (copy,) = set(pool.map(derived.get_local_copy, [location] * 8))
    assert Path(copy).read_bytes() == b"one"
    memory.pipe(location, b"two")
    assert Path(derived.get_local_copy(location)).read_bytes() == b"two"


def test_only_large_local_files_are_hashed_in_advance(write, monkeypatch):
    hashed_locations = []
    monkeypatch.setattr(derived, "_MIN_PREFETCH_BYTES", 5)
    monkeypatch.setattr(derived, "compute_file_digest", hashed_locations.append)
    large = write("large enough")
    with derived.prefetch_digests([write("tiny"), "missing.fa", "memory://a.fa", large]):
        pass
    assert hashed_locations == [large]


def test_digest_follows_content(write):
    path = write("one")
    before = derived.compute_file_digest(path)
    assert before == derived.compute_file_digest(write("one", "other.txt"))
    Path(path).write_text("two!")
    assert derived.compute_file_digest(path) != before


def test_cache_directory_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("LOOPCAST_CACHE", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    directory = derived.get_cache_directory()
    assert directory.parent == tmp_path
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    directory.chmod(0o777)
    with pytest.raises(LoopcastError, match="other users"):
        derived.get_cache_directory()


def test_failed_write_leaves_no_cache_entry(write, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path))

    def write_and_fail(stream):
        stream.write(b"half")
        raise InputError("bad")

    with pytest.raises(InputError):
        derived.get_cached_file(write("x"), ".part", write_and_fail)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sends_etag", [True, False])
def test_http_input_is_downloaded_again_after_it_changes(sends_etag):
    class Handler(BaseHTTPRequestHandler):
        content = b"one"

        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.content)))
            if sends_etag:
                self.send_header("ETag", f'"{self.content.hex()}"')
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/loops.bedpe"
        first_copy = derived.get_local_copy(url)
        first_digest = derived.compute_file_digest(url)
        assert derived.get_local_copy(url) == first_copy
        Handler.content = b"two"
        assert Path(derived.get_local_copy(url)).read_bytes() == b"two"
        assert derived.compute_file_digest(url) != first_digest
        server.shutdown()
