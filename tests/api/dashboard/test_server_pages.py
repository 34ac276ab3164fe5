"""The state of the server in the dashboard, and remedies that only its operator can apply."""

import datetime as dt
import json

from functionz.api.dashboard.remedies import error_text
from functionz.library import runtime_of
from functionz.store import disk
from tests.support.browsing import assert_shows, visitor
from tests.support.sources import returning


def test_an_admin_reads_the_diagnosis_and_the_environments(lib):
    admin = visitor(lib, "admin")
    assert_shows(admin.read("/server"), "The sandbox is enforced", "No process runs queued work")
    assert_shows(admin.read("/server/packages"), "Nothing has been installed")

    environments = runtime_of(lib).environments
    folder = environments.folder_of("abc123")
    (folder / "packages").mkdir(parents=True)
    lock = {
        "digest": "abc123",
        "requirements": ["gadget"],
        "packages": {"gadget": "2.0"},
        "modules": ["gadget"],
        "offered_modules": ["gadget"],
        "created_by": "ops",
        "created_at": dt.datetime.now(dt.UTC).isoformat(),
    }
    environments.write_manifest(folder, json.dumps(lock))
    lib.add(returning(1, "uses"), requirements=["gadget"])
    page = admin.read("/server/packages")
    assert_shows(page, "gadget built", "uses@1", "gadget 2.0")
    assert page.values("form", "action") == ["/dashboard/sign-out"]
    visitor(lib, "admin", allow=["crm.*"]).read("/server/packages", 403)


def test_the_key_is_rotated(lib):
    lib.set_secret("key", "a value")
    assert_shows(visitor(lib, "admin").then_read("/secrets/rotate"), "The key is rotated, and 1 value")
    assert len(list(lib.audit(action="key_rotated"))) == 1


def test_a_lost_key_sends_the_reader_to_the_operator(lib, home):
    lib.set_secret("key", "a value")
    admin = visitor(lib, "admin")
    (home / "secret.key").unlink()
    for page in (admin.read("/server"), admin.then_read("/ask", {"text": "Anything"}, 503)):
        assert_shows(page, "Ask the operator to put it in secret.key", "the operator can declare it lost")
        assert "`" not in page.text


def test_a_full_disk_sends_the_reader_to_the_operator(home):
    assert error_text(disk.full(home)).endswith(
        "Ask the operator to free some space on it, or ask an admin to prune old executions. Reading still works."
    )
