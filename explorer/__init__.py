"""Load any tokenizer, and see exactly what it makes of a text or a conversation.

__init__.pyi lists the public names. Each is imported on first use, so that counting waits for nothing else.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
