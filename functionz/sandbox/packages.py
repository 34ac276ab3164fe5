"""Which modules a worker can import, found without importing them. Nothing here installs anything."""

import functools
import importlib.machinery
import platform
import shlex
import sys
from collections.abc import Iterable

from functionz.errors import MissingImport
from functionz.sandbox.policy import module_paths

_PACKAGES = {
    **{
        name: name
        for name in ("pandas", "openpyxl", "requests", "httpx", "scipy", "matplotlib", "lxml", "pg8000")
    },
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}


def is_installed(module: str) -> bool:
    if module in sys.builtin_module_names:
        return True
    return importlib.machinery.PathFinder.find_spec(module, module_paths()) is not None


def well_known() -> list[str]:
    """The installed ones among the packages that a writer is likely to reach for."""
    return sorted(filter(is_installed, ("numpy", *_PACKAGES)))


def check_installed(name: str, modules: Iterable[str]) -> None:
    if missing := [module for module in modules if not is_installed(module)]:
        raise MissingImport(f"{name} {lacks(missing)}")


def lacks(modules: list[str]) -> str:
    python = shlex.quote(sys.executable)
    installer = f"{python} -m pip install" if is_installed("pip") else f"uv pip install --python {python}"
    # For any other, a module's name is no safe guess at its package's: anyone can publish under it.
    wanted = " ".join(_PACKAGES.get(module, f"<the package that provides {module}>") for module in modules)
    extra = " (functionz's `data` extra has it too)" if "pandas" in modules else ""
    return (
        f"imports {', '.join(modules)}, which is not installed, and nothing is installed at run time. "
        f"The operator can add it{extra}: {installer} {wanted}"
    )


@functools.cache
def _distribution_versions(module: str) -> dict[str, str]:
    from importlib import metadata

    for distribution in metadata.distributions(name=module, path=module_paths()):
        return {distribution.name: distribution.version}
    # Slower, as it reads every package's file list: for a module such as `yaml`, which PyYAML provides.
    return {name: metadata.version(name) for name in metadata.packages_distributions().get(module, ())}


def environment(modules: Iterable[str]) -> dict[str, str]:
    """The versions of Python and of the packages behind these modules."""
    versions = {"python": platform.python_version()}
    for module in modules:
        if module not in sys.stdlib_module_names:
            versions |= _distribution_versions(module)
    return versions
