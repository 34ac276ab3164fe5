"""`from functionz.compat import babyagi` takes the place of `import babyagi`.

Within a stored function, this module is another, with `func` and `parent_log_id`.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if name == "func":
        from functionz.compat.babyagi import get_func_instance

        return get_func_instance()
    raise AttributeError(f"module 'functionz.compat' has no attribute {name!r}")
