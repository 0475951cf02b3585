"""Whether a server is for its owner alone, or for visitors too."""

import os
from ipaddress import ip_address
from urllib.request import getproxies_environment


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def is_hosted(host: str, *, share: bool) -> bool:
    # A root path means that a proxy stands in front, and others may come through it.
    in_front = os.environ.get("SPACE_ID") or os.environ.get("SYSTEM") == "spaces" or os.environ.get("GRADIO_ROOT_PATH")
    return bool(in_front) or share or not is_loopback(host)


def bypass_proxy(host: str) -> None:
    """Gradio calls its own server as it starts, and would do so through the environment's proxy."""
    proxies = getproxies_environment()
    if proxies.keys() - {"no"} and proxies.get("no") != "*":
        exempt = [*proxies.get("no", "").split(","), "localhost", "127.0.0.1", host]
        os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, exempt)))
