"""Settings that a library reads as it is imported, so each case is a process of its own."""

import os
import socket
import socketserver
import subprocess
import sys
import threading

import pytest


def count(**environment):
    command = [sys.executable, "-m", "explorer", "count", "-t", "acme/model", "--no-special-tokens", "the fox"]
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True, check=False)


@pytest.fixture
def socks_proxy(hub):
    """A SOCKS5 proxy that leads to the mock Hub, whatever is asked for."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(300)
                self.request.sendall(reply)
            with socket.create_connection(hub.server_address) as upstream:
                upstream.sendall(self.request.recv(65536))
                while data := upstream.recv(65536):
                    self.request.sendall(data)
            self.server.connections += 1

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.connections = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_socks_proxy_and_a_fractional_timeout_work(hub, folders, socks_proxy):
    hub.add("acme/model", folders["bpe"])
    result = count(ALL_PROXY=f"socks5://127.0.0.1:{socks_proxy.server_address[1]}", HF_HUB_DOWNLOAD_TIMEOUT="20.5")
    assert (result.stdout, result.stderr) == ("2\n", "")
    assert socks_proxy.connections == len(hub.requests)


def test_a_timeout_that_is_no_number_is_named(hub):
    result = count(HF_HUB_DOWNLOAD_TIMEOUT="10s")
    assert "HF_HUB_DOWNLOAD_TIMEOUT is not a number" in result.stderr and "Traceback" not in result.stderr
