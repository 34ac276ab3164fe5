"""Importing a database that BabyAGI wrote, as it is and as real ones are damaged."""

import builtins
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from functionz import Library
from functionz.errors import Forbidden, InvalidInput, MissingDependency, NotApproved
from tests.support.babyagi import func_of
from tests.support.commands import cli, cli_json, serving
from tests.support.libraries import acting_as, dump_of
from tests.support.paths import ROOT
from tests.support.sources import returning

SAMPLE = ROOT / "tests" / "data" / "babyagi"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text("utf-8"))
SECRET = EXPECTED["secrets"]["fake_api_token"]


class Old:
    def __init__(self, folder):
        self.folder = shutil.copytree(SAMPLE, folder)
        self.file = folder / "funztionz.db"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.file)) as connection, connection:
            return connection.execute(statement, values).lastrowid

    def version(self, name, code, number=1, active=True, needs=(), triggers="[]"):
        self.sql("INSERT OR IGNORE INTO functions (name) VALUES (?)", name)
        key = self.sql(
            "INSERT INTO function_versions (function_id, version, code, is_active, triggers) "
            "SELECT id, ?, ?, ?, ? FROM functions WHERE name = ?",
            *(number, code, active, triggers, name),
        )
        for needed in needs:
            self.sql(
                "INSERT INTO function_dependency SELECT ?, id FROM functions WHERE name = ?", key, needed
            )

    def log(self, name, params="{}", output="null", parent=None, at="2026-01-01 10:00:00"):
        columns = "function_name, message, timestamp, params, output, log_type, parent_log_id"
        return self.sql(
            f"INSERT INTO logs ({columns}) VALUES (?, '', ?, ?, ?, 'success', ?)",
            name,
            at,
            params,
            output,
            parent,
        )


@pytest.fixture
def old(tmp_path):
    return Old(tmp_path / "old #1?")


def said(remarks):
    return {remark.subject: remark.reason for remark in remarks}


def test_the_sample_comes_over_whole(both, old, babyagi):
    before = {file.name: file.read_bytes() for file in old.folder.iterdir()}
    rehearsed = both.import_babyagi(old.folder, dry_run=True)
    assert (list(both.functions()), list(both.secrets()), list(both.audit())) == ([], [], [])
    move, func = both.import_babyagi(old.file), babyagi.get_func_instance()
    assert (move.functions, move.logs, move.skipped, move.warnings) == (rehearsed.functions, 29, [], [])
    for name, expected in EXPECTED["functions"].items():
        assert func.get_function(name)["version"] == expected["active_version"]
        for version, wanted in zip(func.get_function_versions(name), expected["versions"], strict=True):
            version["dependencies"].sort()
            assert all(version[key] == wanted[key] for key in wanted.keys() - {"imports"})
    logs = func.get_logs()
    numbers = {None: None} | {
        log["id"]: wanted["id"] for log, wanted in zip(logs, EXPECTED["logs"], strict=True)
    }
    for log, wanted in zip(logs[:-1], EXPECTED["logs"], strict=False):
        assert {key: numbers[log[key]] if key.endswith("id") else log[key] for key in wanted} == wanted
    assert Counter(run.status for run in both.executions()) == {
        "succeeded": 22,
        "failed": 6,
        "interrupted": 1,
    }
    again = both.import_babyagi(old.file)
    assert (again.logs, again.secrets, {len(f.versions) for f in again.functions}) == (0, [], {0})
    for call in EXPECTED["calls"]:
        heard = len(func.get_logs("audit_order"))
        if "error" in call:
            with pytest.raises(getattr(builtins, call["error"])):
                func.execute_function(call["function"], **call["kwargs"])
        else:
            assert func.execute_function(call["function"], **call["kwargs"]) == call["result"]
        # Beside the calls that list it as a trigger, it runs when it is called, and when `receipt` calls its source.
        runs = 1 if call["function"] in ("audit_order", "receipt") else len(call.get("triggers_fired", ()))
        assert len(func.get_logs("audit_order")) - heard == runs, call
    assert len(EXPECTED["calls"]) == 13
    assert both.verify().ok is True
    assert both.get("sign_text").grants.secrets == ["fake_api_token"]
    assert {file.name: file.read_bytes() for file in old.folder.iterdir()} == before


def test_what_is_wrong_in_a_real_file_is_reported(lib, old):
    for number, value in ((1, 10), (1, 11), (2, 12)):
        old.version("doubled", returning(value, "doubled"), number, active=value > 10)
    old.version("inactive", returning(1, "inactive"), active=False)
    old.version("broken", "def broken(:", 1, active=False)
    old.version("broken", returning("math.floor(statistics.mean([1, 2]))", "broken"), 2)
    old.version("two words", returning(1))
    old.version("ping", returning("n and pong(n - 1)", "ping", "n"), 1, active=False)
    old.version("pong", returning("n and ping(n - 1)", "pong", "n"), needs=["ping"])
    old.version("ping", returning("n and pong(n - 1)", "ping", "n"), 2, needs=["pong"])
    old.version("needy", returning("a + b", "needy", "a, b"), triggers='["ping"]')
    old.sql("INSERT INTO function_versions (function_id, version, code) VALUES (999, 1, 'x')")
    old.sql("INSERT INTO function_dependency VALUES (30, 999)")
    old.log("orphan", output="[NaN]", parent=9999)
    old.log("undated", at="yesterday")
    old.log("circular", parent=old.log("circular") + 1)
    move = lib.import_babyagi(old.file)
    skipped, warned = said(move.skipped), said(move.warnings)
    assert set(skipped) == {
        "broken@1",
        "two words@1",
        "triggers of needy@1",
        "version row 48",
        "order_total@1",
        "logs",
    }
    assert set(warned) == {"doubled", "doubled@2", "doubled@3", "inactive", "logs"}
    assert [lib.call(name) for name in ("doubled", "doubled@1", "doubled@3", "broken@2")] == [11, 10, 12, 1]
    assert (lib.call("ping", {"n": 3}), lib.get("inactive").status) == (0, "draft")
    assert (next(iter(lib.executions("orphan"))).result, lib.verify().ok) == ([None], True)


def test_code_that_reaches_outside_is_a_draft_with_its_grants_proposed(lib, old, home):
    fetch = "def fetch():\n    import requests\n    return requests.get('https://api.example.com/v1/x').text"
    old.version("fetch", returning(0, "fetch"), active=False)
    old.version("fetch", fetch, 2)
    old.version("user", returning("fetch()", "user"), needs=["fetch"])
    old.version("save", returning("open(name, 'a').write('x')", "save", "name"))
    move = lib.import_babyagi(old.file)
    assert (lib.get("fetch").grants.network, lib.get("fetch").active_version) == (["api.example.com"], None)
    assert lib.get("save").grants.files == {str(home / "workspace"): "write"}
    assert "connections to api.example.com" in said(move.warnings)["fetch@2"]
    for name, refusal in (("save", NotApproved), ("user", MissingDependency)):
        with pytest.raises(refusal):
            lib.call(name)
    lib.approve("save")
    assert (lib.call("save", {"name": "n.txt"}), (home / "workspace" / "n.txt").read_text()) == (1, "x")


def test_its_own_functions_are_mapped_and_their_logs_masked(growing, model, old, home):
    for name in ("gpt_call", "add_key_wrapper", "get_function_wrapper", "ai_description_generator"):
        old.version(name, returning("litellm.completion()", name))
    old.version(
        "asks", returning("gpt_call(get_function_wrapper('asks')['name'])", "asks"), needs=["gpt_call"]
    )
    old.log("add_key_wrapper", '{"key_name": "gone", "key_value": "rotated-away"}')
    old.log("execute_function_wrapper", '{"function_name": "add_key_wrapper", "args": ["k", "wrapped-key"]}')
    old.log("get_all_secret_keys", output=json.dumps({"fake_api_token": SECRET, "deleted": "listed-once"}))
    old.log("leaky", json.dumps({"url": f"?a={SECRET}&b=rotated-away&c=listed-once"}))
    move = growing.import_babyagi(old.file)
    model.says("Hello")
    assert len(move.mapped) == 4
    assert growing.call("asks") == "Hello"
    assert "functionz.ask" in growing.get("gpt_call").code
    stored = dump_of(home)
    assert [v for v in (SECRET, "rotated-away", "wrapped-key", "listed-once") if v.encode() in stored] == []


def test_a_repeat_takes_what_is_new_and_undoes_nothing(lib, old):
    lib.add(returning("'mine'", "slugify"))
    lib.set_secret("fake_api_token", "another-value")
    move = lib.import_babyagi(old.file)
    assert (lib.call("slugify"), lib.get("slugify").drafts) == ("mine", [2])
    assert "another value, which stays" in said(move.skipped)["secret fake_api_token"]
    lib.activate("tax_rate@1")
    old.sql("UPDATE function_versions SET is_active = 0 WHERE function_id = 26")
    old.version("subtotal", returning(-1, "subtotal", "prices"), 3)
    old.log("subtotal", parent=61)
    assert "tax_rate@1 stays active" in said(lib.import_babyagi(old.file, dry_run=True).warnings)["tax_rate"]
    assert lib.import_babyagi(old.file).logs == 1
    assert lib.call("tax_rate") == 0.1
    assert lib.call("subtotal", {"prices": []}) == -1
    assert (
        func_of(lib).get_logs("subtotal")[0]["parent_log_id"] == func_of(lib).get_logs("order_total")[0]["id"]
    )


def test_without_self_approval_everything_is_a_draft(old):
    with Library(self_approval=False) as strict:
        assert {function.active_version for function in strict.import_babyagi(old.file).functions} == {None}


@pytest.mark.slow
def test_bad_input_and_the_command(lib, old, tmp_path):
    with pytest.raises(Forbidden):
        acting_as(lib, "reviewer").import_babyagi(old.file)
    for source, why in (
        (old.folder / "expected.json", "not a database"),
        (tmp_path / "no.db", "cannot be read"),
        (b"", "no such table"),
    ):
        with pytest.raises(InvalidInput, match=why):
            lib.import_babyagi(source)
    key = old.folder / "encryption_key.json"
    (tmp_path / "key.json").write_text(key.read_text(), "utf-16")
    key.unlink()
    done = cli("import-babyagi", old.file, "--dry-run")
    assert "Would import 12 versions, 0 secrets and 29 logs" in done.stdout
    assert "no key" in done.stderr
    with serving() as url:
        remote = {"FUNCTIONZ_URL": url, "FUNCTIONZ_TOKEN": lib.create_token("mover", "admin")}
        move = cli_json("import-babyagi", old.file, "--key-file", tmp_path / "key.json", env=remote)
    assert (move["secrets"], lib.call("sign_text", {"text": "abc"})) == (["fake_api_token"], "fa368074b145")


def test_a_key_that_was_logged_under_a_name_that_is_not_text_is_masked(lib, old, home):
    old.log("add_key_wrapper", '{"key_name": ["a", "b"], "key_value": "under-a-list"}')
    old.log("leaky", '{"url": "?key=under-a-list"}')
    lib.import_babyagi(old.file)
    assert "[secret " in next(iter(lib.executions("leaky"))).arguments["url"]
    assert b"under-a-list" not in dump_of(home)
