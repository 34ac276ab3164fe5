"""With self-approval off, nobody approves their own work."""

import pytest

from functionz import Library
from functionz.errors import Forbidden
from tests.support.browsing import visitor
from tests.support.commands import cli
from tests.support.libraries import acting_as
from tests.support.sources import AREA, returning


@pytest.mark.slow
def test_with_self_approval_off_no_route_approves_ones_own(monkeypatch, tmp_path):
    monkeypatch.setenv("FUNCTIONZ_SELF_APPROVAL", "false")
    with Library() as lib:
        assert lib.add(AREA).status == "draft"
        client = visitor(lib, "admin")
        token = {"Authorization": f"Bearer {client.token}"}
        assert (
            client.post("/api/v1/functions", json={"code": returning(1)}, headers=token).json()["status"]
            == "draft"
        )
        with pytest.raises(Forbidden, match="someone else must approve"):
            lib.approve("area@1", force=True)
        assert "someone else must approve" in cli("approve", "area@1", ok=False).stderr
        assert client.post("/api/v1/functions/f/versions/1/approve", headers=token).status_code == 403
        assert "someone else must approve" in client.then_read("/review/f@1/approve", status=403).text
        assert len(list(lib.audit(action="refused"))) == 4
        assert client.post("/api/v1/functions/f/versions/1/activate", headers=token).status_code == 409

        edited = acting_as(lib, "author").edit("area@1", AREA + "# Edited\n")
        with pytest.raises(Forbidden, match="someone else must approve"):
            lib.approve("area", edited.version)
        assert [function.active for function in lib.functions()] == [False, False]
        assert lib.approve("f@1").active

        first, second = acting_as(lib, "reviewer"), acting_as(lib, "reviewer")
        first.edit("f@1", returning(2))
        second.edit("f@2", returning(3))
        with pytest.raises(Forbidden, match="someone else must approve"):
            first.approve("f@3")
        assert lib.approve("f@3").active
