"""A conversation as the model receives it: its tokens, where they go, and whether they fit.

__init__.pyi lists the public names. Each is imported on first use, so that a template's worker loads none of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
