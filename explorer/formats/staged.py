from explorer.core.backend.steps import split_step

__all__ = ["split_step"]
