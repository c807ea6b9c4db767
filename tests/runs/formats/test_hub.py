"""A data set by its Hugging Face name, through the real client and a Hub on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.saved_formats import messages_row

pytest.importorskip("datasets")

COMMIT = "0" * 40
FILES = {
    f"{split}.jsonl": "".join(json.dumps(messages_row(name, resolved=name == "a-1")) + "\n" for name in names).encode()
    for split, names in {"validation": ["a-1", "a-2"], "test": ["b-1"]}.items()
}
READ = """
from swemem_plugin.runs.comparison.report import compare
from swemem_plugin import read_runs
from pathlib import Path

[arm] = compare([Path("someone/runs:validation")]).arms
print(arm.resolved, arm.unresolved)
list(read_runs(["someone/runs", "someone/nothing"], print))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        listing = [{"type": "file", "path": name, "size": len(FILES[name]), "oid": COMMIT} for name in FILES]
        match unquote(urlsplit(self.path).path).split("/")[1:]:
            case ["api", "datasets", "someone", "runs", "tree", _]:
                self.answer(200, json.dumps(listing).encode())
            case ["api", "datasets", "someone", "runs"] | ["api", "datasets", "someone", "runs", "revision", _]:
                self.answer(200, json.dumps({"id": "someone/runs", "sha": COMMIT}).encode())
            case ["datasets", "someone", "runs", "resolve", _, name] if name in FILES:
                self.answer(200, FILES[name])
            case parts:
                self.answer(404, b"{}", "EntryNotFound" if "runs" in parts else "RepoNotFound")

    do_HEAD = do_POST = do_GET

    def answer(self, status, body, error=""):
        self.send_response(status)
        for header in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, "X-Error-Code": error}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


def test_a_split_is_read_by_name_and_a_wrong_name_is_explained(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        # The client also asks hosts beside the Hub's. As its proxy, the server gets those requests too.
        settings = dict.fromkeys(("HF_ENDPOINT", "http_proxy", "https_proxy"), url) | {"no_proxy": ""}
        settings |= {"HF_HOME": str(tmp_path), "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_OFFLINE": "0"}
        settings |= {"HF_HUB_ETAG_TIMEOUT": "30"}  # Some machines set one that is too large for a socket.
        ran = subprocess.run(
            [sys.executable, "-c", READ], env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True
        )
        server.shutdown()
    assert ran.returncode == 0, ran.stderr
    rate, no_split, no_data_set = ran.stdout.splitlines()[:3]
    assert rate == "1 1"
    assert "choose a split, as someone/runs:SPLIT. It has validation, test" in no_split
    assert "someone/nothing: there is no such path, and no such data set" in no_data_set
