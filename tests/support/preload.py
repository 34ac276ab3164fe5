"""The fork server imports this, so that no process that forks from it pays for these imports again."""

import gc
import pkgutil
from importlib import import_module

import functionz
from functionz.llm.lite_llm import litellm

# These are not modules to import: they run a command, run a migration, or are stored as source.
SKIPPED = ("functionz.__main__", "functionz.migrations", "functionz.packs")
IMPORTED_ON_FIRST_USE = ["alembic.command", "onnxruntime", "openai.resources", "tokenizers", "uvicorn"]

gc.disable()
# This sets the variables that keep LiteLLM off the network, and imports it.
litellm()
for name in IMPORTED_ON_FIRST_USE:
    import_module(name)
for module in pkgutil.walk_packages(functionz.__path__, "functionz."):
    if not module.name.startswith(SKIPPED):
        import_module(module.name)
# A collection in a child would otherwise visit all these objects, and so copy their memory.
gc.freeze()
gc.enable()
