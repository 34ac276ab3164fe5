"""Functions as Agent Skills, and as an OpenAPI document."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest
import skills_ref
from fastapi.testclient import TestClient

from functionz.api import create_app
from functionz.errors import Conflict
from tests.support.libraries import acting_as
from tests.support.sources import AREA, returning

TYPED = '''
import datetime as dt
from dataclasses import dataclass

@dataclass
class Room:
    width: float
    height: float

def due(room: Room, day: dt.date, days: int = 30) -> tuple[dt.date, float]:
    """When a <b>room</b> is due --- and how "large": it is.

    Args:
        day: When it was ordered.
    """
    print("working")
    return day + dt.timedelta(days), area(room.width, room.height)
'''
CALL = {"room": {"width": 2, "height": 3}, "day": "2026-01-01"}


def test_skills_pass_the_formats_validator_and_run_as_they_say(lib, tmp_path):
    lib.add(AREA)
    lib.add(TYPED, name="home.due", examples=[{"kwargs": CALL, "result": ["2026-01-31", 6]}])
    lib.add_all(returning("1", "größe") + returning("2", "Area_") + returning("3", "x" * 64))
    lib.add(returning("'```'", "pay"), description="Pay. " * 400, risk="high", network=["bank.example"])
    acting_as(lib, "author").add(returning("4", "unapproved"))
    folder = tmp_path / "skills"
    lib.export(folder, skills=True)

    skills = sorted(folder.iterdir())
    assert [skills_ref.validate(skill) for skill in skills] == [[]] * 6
    assert skills_ref.read_properties(folder / "home-due").description.startswith(
        'When a [b]room[/b] is due --- and how "large": it is.'
    )
    command = re.search("^python (.*)", (folder / "home-due/SKILL.md").read_text(), re.MULTILINE)[1]
    # Without site-packages, and so without functionz.
    run = subprocess.run(
        f"{sys.executable} -ESB {command}", shell=True, cwd=folder / "home-due", capture_output=True
    )
    assert (json.loads(run.stdout), run.stderr) == (["2026-01-31", 6], b"working\n")
    assert [path.name for path in (folder / "pay").iterdir()] == ["SKILL.md"]
    assert "a person must confirm" in (folder / "pay/SKILL.md").read_text()


def test_an_export_replaces_only_its_own_skills(lib, tmp_path):
    lib.add_all(AREA + returning("1", "one"))
    folder = tmp_path / "skills"
    lib.export(folder, skills=True)
    (folder / "one/notes.txt").write_text("Mine.")
    (folder / "two").mkdir()
    (folder / "two/SKILL.md").write_text("Mine.")
    lib.retire("one")
    assert lib.export(folder, skills=True).removed == ["one"]
    assert [path.name for path in (folder / "one").iterdir()] == ["notes.txt"]
    lib.add(returning("2", "two"))
    with pytest.raises(Conflict, match="not written by an export"):
        lib.export(folder, skills=True)
    assert ((folder / "two/SKILL.md").read_text(), (folder / "area/SKILL.md").exists()) == ("Mine.", True)


def test_the_openapi_document_describes_the_calls_that_a_token_may_make(lib):
    lib.add(AREA)
    lib.add(TYPED, name="home.due")
    token = lib.create_token("app", "caller", allow=["home.*"])
    client = TestClient(create_app(lib), headers={"Authorization": f"Bearer {token}"})
    document = client.get("/api/v1/functions/openapi.json").json()
    ((path, item),) = document["paths"].items()
    assert (document["openapi"], item["post"]["operationId"]) == ("3.1.0", "home__due")

    def fits(value, described):
        (content,) = described["content"].values()
        return jsonschema.Draft202012Validator(document | content["schema"]).is_valid(value)

    for arguments, status in (
        (CALL, "200"),
        (CALL | {"days": "many"}, "422"),
        ({"day": "2026-01-01"}, "422"),
    ):
        response = client.post(path, json={"arguments": arguments})
        assert fits({"arguments": arguments}, item["post"]["requestBody"]) == (status == "200")
        assert (str(response.status_code), fits(response.json(), item["post"]["responses"][status])) == (
            status,
            True,
        )
    answer = client.post(path, json={"arguments": CALL}).json()
    assert not fits(answer | {"result": "soon"}, item["post"]["responses"]["200"])
