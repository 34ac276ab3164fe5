"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# Stored source, and the file that an export carries, are not part of the product's own code.
NOT_OURS = {"functionz/packs/starter.py", "functionz/packs/babyagi.py", "functionz/transfer/standalone.py"}


@pytest.fixture(scope="module")
def modules():
    paths = [*(ROOT / "functionz").rglob("*.py"), *(ROOT / "api").rglob("*.py")]
    trees = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8")) for path in paths}
    assert {"functionz/library.py", "api/app.py"} <= trees.keys()
    return {name: tree for name, tree in trees.items() if name not in NOT_OURS}


def modules_where(modules, condition):
    return {name for name, tree in modules.items() if any(map(condition, ast.walk(tree)))}


def test_only_the_library_reaches_into_a_library(modules):
    def reaches_in(node):
        if not isinstance(node, ast.Attribute) or not node.attr.startswith("_"):
            return False
        return ast.unparse(node.value).endswith("library")

    assert modules_where(modules, reaches_in) == {"functionz/library.py"}


def test_only_the_package_jobs_changes_a_status(modules):
    def sets_status(node):
        is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        return is_assigned and node.attr == "status"

    def updates_a_job(node):
        return isinstance(node, ast.Attribute) and node.attr in ("update_if", "update_by_version")

    assert modules_where(modules, sets_status) == {
        "functionz/jobs/execution_states.py",
        "functionz/jobs/request_states.py",
        # This makes records of what ended in BabyAGI.
        "functionz/babyagi/log_import.py",
    }
    assert modules_where(modules, updates_a_job) == {
        "functionz/jobs/execution_states.py",
        "functionz/jobs/request_states.py",
        "functionz/jobs/queue.py",
    }


def test_only_the_runtime_builds_the_parts(modules):
    parts = {
        "Engine",
        "Executor",
        "Admission",
        "Ledger",
        "Queue",
        "Recovery",
        "Release",
        "Intake",
        "AuditLog",
    }
    parts |= {"Keys", "Tokens", "History", "Sandbox", "ExplainingSandbox", "RequestRunner", "Runner"}

    def builds_a_part(node):
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in parts

    assert modules_where(modules, builds_a_part) == {"functionz/runtime.py"}


def public_definitions(body, prefix=""):
    for node in body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        is_only_a_signature = ast.unparse(node.body[0]) == "..."
        if node.name.startswith("_") or is_only_a_signature:
            continue
        yield prefix + node.name, node
        if isinstance(node, ast.ClassDef):
            yield from public_definitions(node.body, f"{node.name}.")


def test_every_module_and_public_definition_has_a_docstring(modules):
    lacking = []
    for module, tree in modules.items():
        for name, node in [("", tree), *public_definitions(tree.body)]:
            if not ast.get_docstring(node):
                lacking.append(f"{module} {name}")
    assert lacking == []
