"""A real channel of tiny packages, on disk and on a loopback server."""

import base64
import functools
import hashlib
import io
import json
import os
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Channel:
    def __init__(self, folder):
        self.folder, self.url, self.requests, self.password = folder, "", [], None
        self._records = {}
        (folder / "noarch").mkdir(parents=True)
        for subdir in ("linux-64", "linux-aarch64"):
            (folder / subdir).mkdir()
            (folder / subdir / "repodata.json").write_text('{"packages": {}}')

    def add(self, name, version="1.0", *, build="0", depends=(), files=None):
        files = files or {f"share/{name}": version}
        index = {"name": name, "version": version, "build": build, "build_number": 0, "depends": list(depends)}
        index |= {"subdir": "noarch", "noarch": "generic"}
        paths = [{"_path": path, "path_type": "hardlink"} for path in files]
        for entry in paths:
            if "/placeholder" in files[entry["_path"]]:
                entry |= {"prefix_placeholder": "/placeholder", "file_mode": "text"}
        info = {"index": index, "paths": {"paths": paths, "paths_version": 1}}
        archive = self.folder / "noarch" / f"{name}-{version}-{build}.tar.bz2"
        with tarfile.open(archive, "w:bz2") as tar:
            for path, text in (files | {f"info/{key}.json": json.dumps(value) for key, value in info.items()}).items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                tar.addfile(member, io.BytesIO(text.encode()))
        self._records[archive.name] = index | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
        (archive.parent / "repodata.json").write_text(json.dumps({"packages": self._records}))
        return archive


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """With none of this machine's conda settings."""
    for name in [name for name in os.environ if name.startswith(("CONDA", "MAMBA", "XDG_CONFIG", "STACKMEND_CHANNEL"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def channel(tmp_path, home):
    """It is the only configured channel, so nothing else is asked."""
    lab = Channel(tmp_path / "served/lab")
    lab.add("base", "1.0")
    lab.add("base", "2.0")
    lab.add("app", depends=["base <2"])

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            lab.requests.append(self.path)
            given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            return self.send_error(401) if lab.password and given != lab.password else super().send_head()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=lab.folder.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    lab.url = f"http://127.0.0.1:{server.server_port}/lab"
    (home / ".condarc").write_text(f"channel_alias: {lab.url.removesuffix('/lab')}\nchannels: [lab]\n")
    yield lab
    server.shutdown()
    server.server_close()
