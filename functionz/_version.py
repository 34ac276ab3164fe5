"""The version of functionz."""

__version__ = "0.1.0"
