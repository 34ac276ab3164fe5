# Exported by functionz, format 1.
from . import _functionz

_functionz.offer(
    __name__,
    {
        "after_sign": "after_sign:after_sign",
        "area": "area:area",
        "shout": "shout:shout",
        "sign": "sign:sign",
        "square": "square:square",
        "wipe": "wipe:wipe",
        "yearly": "yearly:yearly",
    },
)
