"""Installed outside the checkout, functionz does the main job."""

import shutil
import site
import subprocess
import sys
import zipfile

import pytest

from tests.support.commands import MAIN_JOB, cli, cli_json, serving
from tests.support.paths import ROOT
from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("functionz", "api", "migrations"):
        shutil.copytree(
            ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        cli("-c", "user.name=test", "-c", "user.email=test@example.com", *step, command=["git"], cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, as an index would."""
    folder = tmp_path_factory.mktemp("dist")
    cli("-m", "build", "--no-isolation", "--outdir", folder, repository, command=[sys.executable])
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_no_other_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = (path for name in ("functionz", "api", "migrations") for path in (ROOT / name).rglob("*"))
    files = (str(path.relative_to(ROOT)) for path in sources if path.is_file() and path.suffix != ".pyc")
    assert packed == {name if name.startswith("functionz/") else f"functionz/{name}" for name in files}


@pytest.mark.long
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_from_an_installed_copy(origin, wheel, repository, model, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("FUNCTIONZ_EMBEDDING_RUNTIME")
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    # The dependencies are borrowed. A path in a .pth file brings no editable install along.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = {"command": [environment / "bin" / "python"], "cwd": tmp_path}
    target = wheel if origin == "wheel" else f"git+file://{repository}"
    cli(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        target,
        **python,
    )
    assert cli("-c", "import functionz; print(functionz.__file__)", **python).stdout.startswith(str(packages))

    installed = {"command": [environment / "bin" / "functionz"], "cwd": tmp_path}
    model.says(fenced(TO_FAHRENHEIT))
    assert cli_json(*MAIN_JOB, **installed)["result"] == 98.6
    cli("approve", "to_fahrenheit", **installed)
    token = cli("token", "create", "app", "--role", "caller", **installed).stdout.strip()
    with serving(**installed) as url:
        remote = {"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": token}
        assert cli("call", "to_fahrenheit", "celsius=0", env=remote, **installed).stdout == "32.0\n"
