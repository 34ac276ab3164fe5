"""The worked example in docs/how-to/automate.md, against a real server and a local shop and chat."""

import base64
import datetime as dt
import json
import re

import httpx
import standardwebhooks

from tests.support.commands import cli, cli_json, serving
from tests.support.libraries import history, last
from tests.support.paths import ROOT
from tests.support.waiting import eventually
from tests.support.web_server import web_server

KEY = "whsec_" + base64.b64encode(b"the key that the shop made").decode()


def example_source(port):
    guide = (ROOT / "docs/how-to/automate.md").read_text("utf-8")
    source = re.search(r"```python\n(.*?)```", guide, re.S)[1]
    for written, here in {
        "https://shop.example.com": f"http://127.0.0.1:{port}",
        "shop.example.com:443": f"127.0.0.1:{port}",
        "retries=5": "retries=1",
    }.items():
        assert written in source
        source = source.replace(written, here)
    return source


def deliver(url, delivery):
    body = json.dumps({"type": "order.created"})
    moment = dt.datetime.now(dt.UTC)
    headers = {
        "webhook-id": delivery,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(KEY).sign(delivery, moment, body),
    }
    answer = httpx.post(f"{url}/hooks/fetch_new_orders", content=body, headers=headers)
    assert answer.status_code == 202, answer.text
    return answer.json()["execution_id"]


def test_the_worked_example(lib):
    orders = [{"id": 1}, {"id": 2}]
    outages = [True]
    posted = []

    def shop_and_chat(request):
        if request.path == "/chat/a-secret-path":
            posted.append(json.loads(request.rfile.read(int(request.headers["Content-Length"])))["text"])
            return 200, {}, "ok"
        if outages:
            outages.pop()
            return 503, {}, ""
        cursor = int(request.path.partition("=")[2])
        return 200, {}, json.dumps([order for order in orders if order["id"] > cursor])

    with web_server(shop_and_chat) as (port, _):
        lib.set_secret("shop_hook_key", KEY)
        lib.set_secret("chat_webhook_url", f"http://127.0.0.1:{port}/chat/a-secret-path")
        lib.add_pack("starter")
        files = lib.export().files
        files["post_failure.py"] = files["post_failure.py"].replace('["*"]', f'["127.0.0.1:{port}"]')
        lib.import_files(files)
        lib.add_files({"orders.py": example_source(port)})

        with serving() as url:
            first = deliver(url, "one")
            assert deliver(url, "one") == first
            eventually(lambda: history(lib, function="fetch_new_orders", status="succeeded"))
            retry = last(lib, "fetch_new_orders")
            assert (retry.retry_of, retry.result) == (first, orders)
            assert retry.started_at - lib.get_execution(first).finished_at >= dt.timedelta(seconds=1)
            assert retry.output == "Delivery one of type order.created\n"
            assert (lib.state("fetch_new_orders").values, posted) == ({"cursor": 2}, [])

            orders.append({"id": 3})
            outages += [True, True]
            deliver(url, "two")
            eventually(lambda: history(lib, function="tell_the_team", status="succeeded"))

        failed = last(lib, "fetch_new_orders")
        (notice,) = posted
        assert f"`fetch_new_orders`: failed (execution {failed.id})" in notice
        assert "HTTP Error 503" in notice
        assert cli_json("rerun", failed.id)["result"] == [{"id": 3}]
        assert json.loads(cli("state", "fetch_new_orders").stdout) == {"cursor": 3}

        failure = {
            "function": "f",
            "execution_id": "1",
            "status": "timed_out",
            "error": "<!channel> @all ```",
        }
        lib.call("post_failure", {"failure": failure})
        assert posted[-1] == "`f`: timed out (execution 1)\n```\n&lt;!channel&gt; @\u200ball '''\n```"
