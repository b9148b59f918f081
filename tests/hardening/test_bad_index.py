"""An index on loopback that misbehaves."""

import base64
import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

PASSWORD = "s3cr3t-pw"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        is_file = self.path.endswith((".whl", ".gz"))
        fault = server.fault if server.on_files == is_file and server.faults < server.most_faults else None
        server.faults += bool(fault)
        wanted = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if server.private and self.headers["Authorization"] != wanted:
            self.send_error(401)
        elif fault == "hang":
            server.closing.wait(30)
        elif fault == "cut":
            self.send_response(200)
            self.send_header("Content-Length", "5000")
            self.end_headers()
            self.wfile.write(b"PK\3\4")
        elif fault:
            self.send_error(fault)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(index, own_cache, monkeypatch):
    index.wheel("lib", "1.0")
    index.wheel("lib", "2.0")
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=index.folder))
    vars(server).update(fault=None, on_files=False, faults=0, most_faults=999, private=False, closing=threading.Event())
    server.url = f"http://127.0.0.1:{server.server_port}/simple"
    for name, value in {"PIP_INDEX_URL": server.url, "PIP_RETRIES": "1", "PIP_TIMEOUT": "2"}.items():
        monkeypatch.setenv(name, value)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()


@pytest.mark.parametrize("on_files", [False, True], ids=["pages", "files"])
@pytest.mark.parametrize(
    ("fault", "cause"), [(401, "401"), (429, "429"), (503, "503"), ("hang", "time"), ("cut", "127.0.0.1|lib")]
)
def test_it_is_blocked_and_never_repaired(server, build, fault, cause, on_files):
    server.fault, server.on_files = fault, on_files
    report = build("lib\n")
    assert (report["verdict"], report["changes"]) == ("blocked", [])
    assert any(word in report["findings"][0]["summary"].lower() for word in cause.split("|"))
    assert server.faults > 1 or fault == 401


@pytest.mark.parametrize("on_files", [False, True], ids=["pages", "files"])
def test_a_passing_fault_is_retried(server, build, on_files):
    server.fault, server.on_files, server.most_faults = 503, on_files, 1
    assert build("lib\n")["verdict"] == "verified"
    assert server.faults == 1


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_wrong_hash_stops_build_and_sync(server, index, build, stackmend, tmp_path, kind):
    make = getattr(index, kind)
    file = make("app", "1.0")
    page = (file.parent / "index.html").read_text()
    assert build("app\n")["verdict"] == "verified"
    make("app", "1.0", "tampered = True")
    (file.parent / "index.html").write_text(page)
    for number, command in enumerate([("sync",), ("build", "--upgrade")]):
        cache = {"STACKMEND_CACHE_DIR": str(tmp_path / f"cache{number}")}
        report = json.loads(stackmend(*command, "--env", "again", "--json", env=cache).stdout)
        assert report["verdict"] == "blocked"
        assert "hash mismatch" in report["findings"][0]["summary"].lower()
        assert not (tmp_path / "again").exists()


def test_the_specs_own_hashes_hold(server, build):
    assert build(f"lib==1.0 --hash=sha256:{'0' * 64}\n")["verdict"] == "blocked"


@pytest.mark.parametrize("given_in", ["spec", "site"])
def test_credentials_reach_no_lock_log_or_report(server, index, build, stackmend, tmp_path, monkeypatch, given_in):
    server.private, url = True, server.url.replace("//", f"//me:{PASSWORD}@")
    index.sdist("ext", "1.0", build_requires=["lib"], setup="import os; print(os.environ)")
    if given_in == "site":
        monkeypatch.setenv("PIP_INDEX_URL", url)
    option = f"--index-url {url}\n" if given_in == "spec" else ""
    reports = [build(f"{option}lib\next\nos\n"), build(f"{option}lib==9\n")]
    assert [report["verdict"] for report in reports] == ["repaired", "unsatisfiable"]
    said = json.dumps(reports) + stackmend("build", "-v").stdout
    kept = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "requirements.txt"]
    assert PASSWORD not in said
    assert [path for path in kept if not path.is_symlink() and PASSWORD.encode() in path.read_bytes()] == []
    variables = {"PIP_INDEX_URL": url, "STACKMEND_CACHE_DIR": str(tmp_path / "empty")}
    assert stackmend("sync", "--env", "again", env=variables).returncode == 0
