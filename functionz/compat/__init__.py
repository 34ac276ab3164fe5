"""`from functionz.compat import babyagi` takes the place of `import babyagi`.

A stored function gets a different module under this name, which `functionz.babyagi.worker_func` builds.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    """Return `func`. It opens the library, so it is made only when it is asked for."""
    if name == "func":
        from functionz.compat.babyagi import get_func_instance

        return get_func_instance()
    raise AttributeError(f"module 'functionz.compat' has no attribute {name!r}")
