from explorer.core.backend.steps import replace_step, sequence

__all__ = ["replace_step", "sequence"]
