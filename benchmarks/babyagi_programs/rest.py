"""The REST routes, through `create_app`."""

import json
import os
import socket
import threading
import time
import urllib.error
import urllib.request

import babyagi

with socket.create_server(("127.0.0.1", 0)) as reserved:
    PORT = reserved.getsockname()[1]


def show(what, value):
    print("RESULT", json.dumps([what, value], sort_keys=True))


def steady(value):
    if isinstance(value, dict):
        passing = (
            "created_date",
            "timestamp",
            "time_spent",
            "id",
            "parent_log_id",
            "triggered_by_log_id",
            "error",
        )
        return {key: type(item).__name__ if key in passing else steady(item) for key, item in value.items()}
    return list(map(steady, value)) if isinstance(value, list) else value


def send(method, path, body=None):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['TOKEN']}"}
    request = urllib.request.Request(
        f"http://127.0.0.1:{PORT}{path}", body and json.dumps(body).encode(), headers, method=method
    )
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        return json.load(refusal)


babyagi.load_functions(os.path.join(os.path.dirname(__file__), "pack.py"))
babyagi.add_new_function("plain", "def plain():\n    return 1", {"description": "Declares nothing."})
app = babyagi.create_app("/dashboard")


@app.route("/")
def home():
    return {"own": "page"}


threading.Thread(target=app.run, kwargs={"host": "127.0.0.1", "port": PORT}, daemon=True).start()
while True:
    try:
        show("a route of the program's own", send("GET", "/"))
        break
    except urllib.error.URLError:
        time.sleep(0.2)
show("GET /api/functions", steady(send("GET", "/api/functions")[-5:]))
show("POST /api/execute", send("POST", "/api/execute/total", {"prices": [2, 4]}))
while [log["log_type"] for log in send("GET", "/api/logs/tick")] != ["success"]:
    time.sleep(0.2)
first = send("GET", "/api/logs/total")[0]
show("GET /api/logs", steady(send("GET", f"/api/logs?start_date={first['timestamp']}")))
show("GET /api/logs, triggered", steady(send("GET", f"/api/logs?triggered_by_log_id={first['id']}")))
show("GET /api/log_bundle", steady(send("GET", f"/api/log_bundle/{first['id']}")))
for method, path, body in (
    ("GET", "/api/function/check", None),
    ("GET", "/api/function/absent", None),
    ("PUT", "/api/function/plain", {"code": "def plain():\n    return 2"}),
    ("PUT", "/api/function/check", {"text": ""}),
    ("POST", "/api/function/plain/activate/1", None),
    ("GET", "/api/function/plain/versions", None),
    ("GET", "/api/triggers/total", None),
    ("POST", "/api/execute/check", {"outcome": {"sum": 101}}),
):
    show(f"{method} {path}", steady(send(method, path, body)))
os._exit(0)
