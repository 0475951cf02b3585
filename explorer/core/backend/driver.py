"""Choose the driver for whichever version of the tokenizers library is installed."""

import tokenizers

from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.spec import Spec
from explorer.core.errors import engine_errors

LIBRARY = f"tokenizers {tokenizers.__version__}"
CANNOT_BUILD = "This tokenizer can't be built ({reason}). Fetch its files again, or use its original."


def driver() -> type[CompiledPipeline]:
    if tokenizers.__version__.startswith("0."):
        from explorer.core.backend.driver_023 import Compiled023

        return Compiled023
    from explorer.core.backend.driver_1x import Compiled1x

    return Compiled1x


def compile_spec(spec: Spec, failure: str = CANNOT_BUILD) -> CompiledPipeline:
    """`failure` is the message for a pipeline that the library refuses, with `{reason}` for its words."""
    with engine_errors(failure):
        return driver()(spec)
