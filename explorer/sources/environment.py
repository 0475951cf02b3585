"""Settings in the environment that a library would otherwise fail on with a traceback."""

import math
import os
from contextlib import suppress

from explorer.core.errors import ExplorerError

_TIMEOUTS = ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT")


def round_timeouts() -> None:
    """huggingface_hub can't even be imported unless these are whole numbers. Gradio and mistral-common import it."""
    for name in _TIMEOUTS:
        with suppress(KeyError, ValueError, OverflowError):
            os.environ[name] = str(math.ceil(float(os.environ[name].strip() or 0)))


def check_timeouts() -> None:
    """Call this before importing huggingface_hub."""
    round_timeouts()
    for name in _TIMEOUTS:
        if not os.environ.get(name, "0").isdecimal():
            raise ExplorerError(f"{name} is not a number of seconds. Set it to one, such as 10, or unset it.")
