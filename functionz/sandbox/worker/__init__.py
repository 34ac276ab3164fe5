"""The worker's side of the sandbox.

It imports only the standard library, and those modules of functionz that do the same. `parent` forks a
worker, `confine` restricts it, and `runner` is its main loop.
"""
