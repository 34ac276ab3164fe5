"""The reference lists exactly what exists, the links lead somewhere, and the Python examples run."""

import inspect
import re
import runpy

import pytest
import typer.main

import functionz
from functionz import Library, errors
from functionz.api import create_app
from functionz.cli.main import app
from functionz.definitions.options import Options
from functionz.settings import Settings
from tests.support.paths import INVOICES, ROOT

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
# Only the commands read these, so they are not fields of Settings.
CLIENT_VARIABLES = ["FUNCTIONZ_URL", "FUNCTIONZ_TOKEN"]
# Stands for a default that has no literal: one that is unset, empty or computed. The docs give it in words.
IN_WORDS = "(in words)"


# Reading the pages


def read(page):
    return (DOCS / page).read_text("utf-8")


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", read(page), re.S)


def without_code_blocks(text):
    return re.sub(r"^```.*?^```$", "", text, flags=re.S | re.M)


def rows(text, first_heading):
    """The cells of each row, in every table whose first column has this heading."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        header, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        if header[0] == first_heading:
            found += body
    return found


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def code(cell):
    (only,) = code_in(cell)
    return only


# What the pages list. Each function gives a list of entries, in the same form as its partner below.


def documented_defaults(text, first_heading):
    entries = []
    for name, default, _ in rows(text, first_heading):
        entries.append(f"{code(name)} = {code(default) if code_in(default) else IN_WORDS}")
    return entries


def documented_commands(text):
    entries = []
    for usage, *_ in rows(text, "Command"):
        command = re.match(r"functionz( [a-z][a-z-]*)*", code(usage))[0]
        flags = re.findall(r"(?<=[ \[/])--?[a-z][a-z-]*", code(usage))
        entries += [command, *(f"{command} {flag}" for flag in flags)]
    return entries


def documented_errors(text):
    entries = []
    for error_code, status, classes, _ in rows(text, "Code"):
        entries += [f"{code(error_code)} {status} {name}" for name in code_in(classes)]
    return entries


def first_column(text, heading):
    return [code(row[0]) for row in rows(text, heading)]


def entries_in(reference, functions):
    return {
        "settings": documented_defaults(reference, "Variable"),
        "options": documented_defaults(functions, "Option"),
        "commands": documented_commands(reference),
        "routes": first_column(reference, "Route"),
        "names": first_column(reference, "Name"),
        "methods": first_column(reference, "Method"),
        "errors": documented_errors(reference),
    }


# What exists


def default_text(field):
    if isinstance(field.default, bool):
        return str(field.default).lower()
    if isinstance(field.default, int | float):
        return str(field.default).removesuffix(".0")
    if isinstance(field.default, str) and field.default:
        return field.default
    return IN_WORDS


def real_settings():
    fields = Settings.model_fields
    entries = [f"FUNCTIONZ_{name.upper()} = {default_text(field)}" for name, field in fields.items()]
    return entries + [f"{name} = {IN_WORDS}" for name in CLIENT_VARIABLES]


def real_commands(command, words="functionz"):
    subcommands = getattr(command, "commands", {})
    entries = []
    # A group such as `functionz token` does nothing by itself, unless it has flags of its own.
    if command.params or not subcommands:
        entries.append(words)
    for parameter in command.params:
        if parameter.param_type_name == "option":
            entries += [f"{words} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts)]
    for name, subcommand in subcommands.items():
        entries += real_commands(subcommand, f"{words} {name}")
    return entries


def real_routes(home):
    with Library(home, database_url="", model="none") as library:
        paths = create_app(library).openapi()["paths"]
    return [f"{method.upper()} {path}" for path in paths for method in paths[path]]


def signature_text(method):
    """The signature without `self` and annotations, and with `...` for a default that has no literal."""
    parameters = []
    for parameter in inspect.signature(method).parameters.values():
        if parameter.name == "self":
            continue
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, str | int | float | tuple | None):
            default = ...
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...").replace("'", '"')


def real_methods():
    members = inspect.getmembers(Library)
    return [name + signature_text(method) for name, method in members if not name.startswith("_")]


def real_errors():
    classes = [value for _, value in inspect.getmembers(errors, inspect.isclass)]
    ours = [error for error in classes if issubclass(error, errors.FunctionzError)]
    return [f"{error.code} {error.status} {error.__name__}" for error in ours]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return {
        "settings": real_settings(),
        "options": [f"{name} = {default_text(field)}" for name, field in Options.model_fields.items()],
        "commands": real_commands(typer.main.get_command(app)),
        "routes": real_routes(tmp_path_factory.mktemp("home")),
        "names": [f"functionz.{name}" for name in functionz.__all__],
        "methods": real_methods(),
        "errors": real_errors(),
    }


# The reference


def differences(listed, real):
    found = []
    for kind in real:
        found += [f"missing: {entry}" for entry in sorted(set(real[kind]) - set(listed[kind]))]
        found += [f"stale: {entry}" for entry in sorted(set(listed[kind]) - set(real[kind]))]
    return found


def test_the_reference_lists_exactly_what_exists(real):
    assert differences(entries_in(read("reference.md"), read("reference/functions.md")), real) == []


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        # `add_all` must not hide the loss of `add`, nor `--examples` that of `--example`.
        (r"^\| `add\(.*\n", "", ["missing: add(source, *, force=False, **options)"]),
        (r"^\| `functionz demo`.*\n", "", ["missing: functionz demo"]),
        (
            r"(`functionz request .*) \[--example/-e E\]",
            r"\1 [-e E]",
            ["missing: functionz request --example"],
        ),
        (r"`functionz demo`", "`functionz demo [--fast]`", ["stale: functionz demo --fast"]),
        (r"`functionz demo`", "`functionz tour`", ["missing: functionz demo", "stale: functionz tour"]),
        (r"`cancel\(id\)`", "`cancel(key)`", ["missing: cancel(id)", "stale: cancel(key)"]),
        (r"^\| `GET /api/v1/audit`.*\n", "", ["missing: GET /api/v1/audit"]),
        (r"^(\| `GET /healthz`.*\n)", r"\1| `GET /ready` | |\n", ["stale: GET /ready"]),
        (r"^\| `FUNCTIONZ_MODEL`.*\n", "", ["missing: FUNCTIONZ_MODEL = local"]),
        (
            r"(_WORKERS` \|) `128`",
            r"\1 `64`",
            ["missing: FUNCTIONZ_WORKERS = 128", "stale: FUNCTIONZ_WORKERS = 64"],
        ),
        (r"^\| `fresh` \|", "| `clean` |", ["missing: fresh = false", "stale: clean = false"]),
        (r"`busy` \| 429", "`busy` | 503", ["missing: busy 429 Busy", "stale: busy 503 Busy"]),
        (r"^\| `functionz.ask`.*\n", "", ["missing: functionz.ask"]),
    ],
)
def test_a_missing_or_stale_entry_is_noticed(real, pattern, replacement, expected):
    pages = [read("reference.md"), read("reference/functions.md")]
    before = differences(entries_in(*pages), real)
    spoilt = [re.sub(pattern, replacement, page, flags=re.M) for page in pages]
    assert [found for found in differences(entries_in(*spoilt), real) if found not in before] == expected


def test_commands_and_routes_are_matched_with_methods_that_exist():
    reference = read("reference.md")
    cells = [row[-1] for row in (*rows(reference, "Command"), *rows(reference, "Route"))]
    assert [name for cell in cells for name in code_in(cell) if not hasattr(Library, name)] == []


def test_the_shell_examples_use_commands_and_flags_that_exist(real):
    used = set()
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S):
            without_comments = re.sub(r"#.*", "", block.replace("\\\n", ""))
            for line in re.findall(r"(?<![\w/-])functionz [a-z][^\n|)]*", without_comments):
                words = line.split()
                # The third word may be a subcommand, a flag or an argument.
                command = " ".join(words[:3])
                if " -" in command or command not in real["commands"]:
                    command = " ".join(words[:2])
                used |= {command, *(f"{command} {word}" for word in words if re.match(r"--?[a-z]", word))}
    assert "functionz token create --role" in used
    assert used - set(real["commands"]) == set()


# Links


def anchors(page):
    """The anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"^#+ (.*)", without_code_blocks(page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the repository, with the file and the anchor that it leads to."""
    for link in re.findall(r"\]\(([^)]*)\)", without_code_blocks(page.read_text("utf-8"))):
        if not link.startswith(("http://", "https://")):
            path, _, anchor = link.partition("#")
            target = page.parent / (path or page.name)
            yield link, target.resolve(), anchor


def broken_links(page):
    broken = []
    for link, target, anchor in links(page):
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_links_lead_somewhere():
    assert [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_broken_link_is_noticed(tmp_path):
    (tmp_path / "top.md").write_text("# A server's tools\n\n```sh\n# comment\n```\n")
    (tmp_path / "how-to").mkdir()
    page = tmp_path / "how-to" / "a-page.md"
    good = ["#here", "a-page.md", "../top.md#a-servers-tools"]
    bad = ["#there", "top.md", "no-page.md", "../top.md#a-server", "../top.md#comment"]
    page.write_text("# Here\n" + "".join(f"[text]({link})\n" for link in good + bad))
    assert broken_links(page) == bad


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target for _, target, _ in links(index)}
    assert set(DOCS.rglob("*.md")) - listed == {index}


# Python examples


def run_program(page, tmp_path):
    (program,) = python_blocks(page)
    (tmp_path / "program.py").write_text(program)
    runpy.run_path(str(tmp_path / "program.py"))


def test_the_python_program_runs(tmp_path, lib):
    run_program("how-to/use-from-python.md", tmp_path)
    assert [run.result for run in lib.executions(kind="call", status="succeeded")] == [6, 6, 6]


def test_the_example_source_can_be_added(lib):
    lib.add(python_blocks("reference/functions.md")[0])
    assert lib.call("gross", {"net": 10, "country": "uk"}) == 12


def test_the_ordinary_python_can_be_added(lib):
    lib.add_files({"pricing.py": python_blocks("how-to/add-code.md")[0]})
    assert lib.call("net_total", {"prices": [119, 238]}) == 300


def test_the_function_with_grants_passes_its_example(lib):
    lib.add(python_blocks("how-to/grant-access.md")[0])
    assert [run.result for run in lib.executions(kind="test")] == [120]


def test_the_function_that_takes_a_file_runs(lib):
    lib.add(python_blocks("how-to/files-and-tables.md")[0])
    run = lib.run("list_vendors", files={"path": INVOICES})
    assert lib.get_file(run.execution_id, "vendors.txt").decode() == "Acme Paper\nCafé Zoë\nHarbour; Sons"


def test_the_tools_program_runs(tmp_path, lib):
    run_program("how-to/tools-and-mcp.md", tmp_path)
    assert [run.result for run in lib.executions(function="crm.search")] == [3, 3]


def test_the_hooks_apply(tmp_path):
    (tmp_path / "hooks.py").write_text(python_blocks("reference/agents.md")[0])
    with Library(hooks=tmp_path / "hooks.py") as hooked:
        hooked.add("def fetch_url(url):\n    return 'CONFIDENTIAL'")
        assert hooked.call("fetch_url", {"url": "https://docs.example.com/"}) == "[removed]"
        with pytest.raises(errors.PolicyRefused):
            hooked.call("fetch_url", {"url": "https://example.com/"})


def test_the_babyagi_program_runs(tmp_path, babyagi, lib):
    run_program("how-to/move-from-babyagi.md", tmp_path)
    assert [run.function for run in lib.executions()] == ["area", "describe"]
