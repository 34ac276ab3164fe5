"""Finds out which modules the server's own environment gives a worker, without importing them."""

import functools
import importlib.machinery
import platform
import shlex
import sys
from collections.abc import Iterable

from functionz.sandbox.policy import module_paths

_PACKAGE_OF_MODULE = {
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "httpx": "httpx",
    "lxml": "lxml",
    "matplotlib": "matplotlib",
    "openpyxl": "openpyxl",
    "pandas": "pandas",
    "pg8000": "pg8000",
    "PIL": "pillow",
    "requests": "requests",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}


def is_installed(module: str) -> bool:
    """Return whether a worker can import a top-level module."""
    if module in sys.builtin_module_names:
        return True
    return importlib.machinery.PathFinder.find_spec(module, module_paths()) is not None


def well_known() -> list[str]:
    """Return the installed modules among those that a model is likely to import."""
    return sorted(filter(is_installed, ("numpy", *_PACKAGE_OF_MODULE)))


def is_standard(module: str) -> bool:
    """Return whether a top-level module is part of this Python's standard library."""
    return module in sys.stdlib_module_names and is_installed(module)


def meets(requirement_text: str) -> bool:
    """Return whether the server's own environment meets a requirement, and has what its extras ask for."""
    from importlib import metadata

    from packaging.requirements import Requirement

    requirement = Requirement(requirement_text)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    installed = next(iter(metadata.distributions(name=requirement.name, path=module_paths())), None)
    if installed is None or not requirement.specifier.contains(installed.version, prereleases=True):
        return False
    for needed in map(Requirement, installed.requires or ()):
        marker = needed.marker
        is_of_an_extra = marker and any(marker.evaluate({"extra": extra}) for extra in requirement.extras)
        if is_of_an_extra and not meets(f"{needed.name}{needed.specifier}"):
            return False
    return True


def missing_modules_message(modules: list[str]) -> str:
    """Return a message that says how to install missing modules. It lacks its subject: "imports x, which…"."""
    python = shlex.quote(sys.executable)
    if is_installed("pip"):
        installer = f"{python} -m pip install"
    else:
        installer = f"uv pip install --python {python}"
    packages = " ".join(map(_package_of, modules))
    extra = " (functionz's `data` extra has it too)" if "pandas" in modules else ""
    return (
        f"imports {', '.join(modules)}, which is not installed, and nothing is installed at run time. "
        f"The operator can add it with `functionz packages install {packages}`, or to the server's own "
        f"environment{extra}: {installer} {packages}"
    )


def _package_of(module: str) -> str:
    # An unknown module's name is no safe guess at its package's: anyone can publish under it.
    return _PACKAGE_OF_MODULE.get(module, f"<the package that provides {module}>")


def environment(modules: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python and of the packages that provide these modules."""
    versions = {"python": platform.python_version()}
    for module in modules:
        if module not in sys.stdlib_module_names:
            versions |= _package_versions(module)
    return versions


@functools.cache
def _package_versions(module: str) -> dict[str, str]:
    from importlib import metadata

    namesakes = metadata.distributions(name=module, path=module_paths())
    distribution = next(iter(namesakes), None)
    if distribution is not None:
        return {distribution.name: distribution.version}
    # Slower, as it reads every package's file list: for a module such as `yaml`, which PyYAML provides.
    providers = metadata.packages_distributions().get(module, ())
    return {package: metadata.version(package) for package in providers}
