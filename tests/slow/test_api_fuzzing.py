"""Schemathesis, on the routes of the API's own description, against a real server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import serving
from tests.support.libraries import acting_as
from tests.support.sources import AREA

# A longer run: EXAMPLES=200 scripts/test tests/slow/test_api_fuzzing.py --timeout 0
EXAMPLES = os.environ.get("EXAMPLES", "4")


@pytest.mark.long
def test_schemathesis_finds_no_500(lib, tmp_path):
    lib.add(AREA)
    acting_as(lib, "author").add(AREA + "# A draft\n")
    known = {
        "name": ["area", "area@2"],
        "id": [lib.run("area", {"width": 1, "height": 1}).execution_id],
        "version": [1, 2],
    }
    # Most generated paths would otherwise end at a 404.
    (tmp_path / "schemathesis.toml").write_text(
        "".join(f"[dictionaries.{name}]\nvalues = {values}\n" for name, values in known.items())
        + "[parameters]\n"
        + "".join(f'"path.{name}" = {{ dictionary = "{name}", probability = 0.7 }}\n' for name in known)
    )
    with serving() as url:
        options = ["--checks", "not_a_server_error", "--phases", "fuzzing", "--mode", "all", "--seed", "1"]
        header = f"Authorization: Bearer {lib.create_token('schemathesis', 'admin')}"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", *options]
        command += ["--max-examples", EXAMPLES, "--header", header, "--request-timeout", "100"]
        # It learns its own token's name from the listing. Revoking that would end every later route at a 401.
        command += ["--exclude-name", "DELETE /api/v1/tokens/{name}"]
        # A delivery is authenticated by its signature, and has tests of its own.
        command += ["--exclude-name", "POST /hooks/{name}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert "401 Unauthorized" not in done.stdout
    assert len({event.action for event in lib.audit(actor="schemathesis")}) > 2
