"""app.py as a Hugging Face Space starts it."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest

from tests.support.browser import free_port

APP = Path(__file__).parents[2] / "app.py"


@pytest.fixture
def device_api():
    """What ZeroGPU runs beside a Space. It stops an app that doesn't report to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.posts.append(self.path)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("hardware", ["cpu", "zero-gpu"])
def test_a_space_starts(device_api, folders, hardware):
    port = free_port()
    environment = {
        "SPACE_ID": "me/explorer",
        "GRADIO_SERVER_PORT": str(port),
        "EXPLORER_TOKENIZERS": str(folders["bpe"]),
    }
    if hardware == "zero-gpu":
        pytest.importorskip("spaces")
        url = f"http://127.0.0.1:{device_api.server_port}"
        environment |= {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": url}
    else:
        # Neither of these may keep the server from starting.
        environment |= {"ALL_PROXY": f"socks5://127.0.0.1:{device_api.server_port}", "HF_HUB_DOWNLOAD_TIMEOUT": "2.5"}
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with subprocess.Popen([sys.executable, APP], env=inherited | environment, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert "(hosted mode)" in next(line for line in app.stdout if "is at" in line)
            request = {"text": "the fox", "tokenizer": str(folders["bpe"])}
            answer = httpx2.post(f"http://127.0.0.1:{port}/api/count", json=request, trust_env=False, timeout=60)
        finally:
            app.terminate()
    assert answer.json()["count"] == 2
    assert device_api.posts == (["/startup-report"] if hardware == "zero-gpu" else [])
