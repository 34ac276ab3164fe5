"""The docs name everything that exists, and their Python examples run."""

import re
import runpy

import pytest
import typer.main
from support import ROOT

from functionz import Library, errors
from functionz.api import create_app
from functionz.cli.main import app
from functionz.definitions.options import Options
from functionz.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def commands(group, prefix="functionz"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"`{prefix} {name}"


def test_the_reference_is_complete(lib):
    paths = create_app(lib).openapi()["paths"]
    expected = [
        *(f"`FUNCTIONZ_{name.upper()}`" for name in Settings.model_fields),
        *commands(typer.main.get_command(app)),
        *(f"`{method.upper()} {path.removeprefix('/api/v1')}`" for path in paths for method in paths[path]),
        *(f"`{name}" for name in vars(Library) if not name.startswith("_")),
        *(f"`{error.code}`" for error in vars(errors).values() if hasattr(error, "code")),
    ]
    assert "`functionz token create" in expected
    assert [name for name in expected if name not in REFERENCE] == []
    options = (ROOT / "docs" / "functions.md").read_text("utf-8")
    assert [name for name in Options.model_fields if f"| `{name}` |" not in options] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./]+)#?([\w-]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8", "replace"), re.M)
        assert anchor in ["", *(heading.lower().replace(",", "").replace(" ", "-") for heading in headings)]


def test_the_readmes_program_runs(tmp_path, lib):
    (program,) = python_blocks("README.md")
    (tmp_path / "program.py").write_text(program)
    runpy.run_path(str(tmp_path / "program.py"))
    assert [run.result for run in lib.executions(kind="call")] == [6, 6]


def test_the_example_source_can_be_added(lib):
    lib.add(python_blocks("docs/functions.md")[0])
    assert lib.call("gross", {"net": 10, "country": "uk"}) == 12


def test_the_agents_page_runs(tmp_path, lib):
    tools, hooks = python_blocks("docs/agents.md")
    exec(tools)
    (tmp_path / "hooks.py").write_text(hooks)
    with Library(hooks=tmp_path / "hooks.py") as hooked:
        hooked.add("def fetch_url(url):\n    return 'CONFIDENTIAL'")
        assert hooked.call("fetch_url", {"url": "https://docs.example.com/"}) == "[removed]"
        with pytest.raises(errors.PolicyRefused):
            hooked.call("fetch_url", {"url": "https://example.com/"})


def test_the_babyagi_program_runs(tmp_path, babyagi, lib):
    (tmp_path / "program.py").write_text(python_blocks("docs/babyagi.md")[0])
    runpy.run_path(str(tmp_path / "program.py"))
    assert [run.function for run in lib.executions()] == ["area", "describe"]
