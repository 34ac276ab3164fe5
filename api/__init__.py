"""The REST API."""

from functionz.api.app import create_app

__all__ = ["create_app"]
