"""The messy files and the local APIs of `writers.py`, and its series of related requests. All are model-written."""

import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

KEY = "benchmark-key-5f2c"


# Files. Each maker takes a seed, and gives the file with its true result. What is untidy shows only far down.


def timesheet(seed):
    chance = random.Random(seed)
    lines = ["Timesheet export;;;", ";;;", "Date;Employee;Duration;Status"]
    minutes_by_name = {}
    for row in range(240):
        name = chance.choice(["alpha", "bravo", "charlie", "delta"])
        minutes = 15 * chance.randint(1, 36)
        spellings = [
            f"{minutes // 60}:{minutes % 60:02}",
            f"{minutes // 60}h {minutes % 60}m",
            f"{minutes} min",
        ]
        is_untidy = row >= 150
        duration = chance.choice(spellings) if is_untidy else spellings[0]
        shown_name = chance.choice([name, name.upper(), f" {name.title()} "]) if is_untidy else name
        status = chance.choice(["ok"] * 5 + ["void"] + ["VOID"] * is_untidy)
        lines.append(f"2026-03-{row % 28 + 1:02};{shown_name};{duration};{status}")
        if status == "ok":
            minutes_by_name[name] = minutes_by_name.get(name, 0) + minutes
    return "\r\n".join(lines).encode(), {name: minutes / 60 for name, minutes in minutes_by_name.items()}


def server_log(seed):
    chance = random.Random(seed)
    lines = []
    errors_by_service = {}
    for row in range(300):
        service = chance.choice(["auth", "billing", "search"])
        level = chance.choice(["INFO"] * 4 + ["WARN", "ERROR"])
        time = f"2026-04-01T10:{row // 60:02}:{row % 60:02}Z"
        message = chance.choice(["request served", "retry after ERROR upstream", "cache miss"])
        if row < 180:
            lines.append(f"{time} {level} [{service}] {message}")
        else:
            lines.append(json.dumps({"ts": time, "severity": level.lower(), "svc": service, "msg": message}))
        if level == "ERROR":
            errors_by_service[service] = errors_by_service.get(service, 0) + 1
            lines += ["  Traceback: ERROR [db] connection lost"] * (row % 7 == 0)
    return "\n".join(lines).encode(), errors_by_service


FILES = {
    "timesheet.csv": (
        "Total the hours that each employee has worked, leaving out void rows. "
        "Give a dictionary by name in lower case.",
        timesheet,
    ),
    "server.log": (
        "Count the log entries of level error for each service. Give a dictionary by service.",
        server_log,
    ),
}


# APIs. Each has a description, a function that answers, and a function that gives the true result.

FILLER = "".join(
    f"## {method} /v2/{thing}\n\n{verb} {thing}. The body and the answer have the fields id, name, created_at and "
    f"updated_at. It answers 404 if there is none, and 409 if one is locked. It counts as one call of the quota.\n\n"
    for thing in (
        "agents",
        "macros",
        "groups",
        "tags",
        "views",
        "brands",
        "forms",
        "fields",
        "triggers",
        "webhooks",
    )
    for method, verb in (("GET", "Lists"), ("POST", "Creates"), ("PUT", "Replaces"), ("DELETE", "Deletes"))
)
TICKETS_DOC = f"""# Helpdesk API

The base URL is ORIGIN. Send the key in the header X-Helpdesk-Key.

{FILLER}## GET /v2/tickets

Lists tickets, 25 at a time. Query: `queue` (required), and `after`, the cursor from the previous page.

    {{"data": [{{"id": 7, "state": "open", "priority": 2}}], "paging": {{"next": "c25"}}}}

`state` is open, pending or closed. A pending ticket counts as open. On the last page, `paging.next` is null.
"""
RATES_DOC = json.dumps(
    {
        "openapi": "3.1.0",
        "info": {"title": "Parcel rates", "version": "1"},
        "servers": [{"url": "ORIGIN/api"}],
        "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "access_key"}}},
        "paths": {
            "/quotes": {
                "post": {
                    "requestBody": {
                        "content": {
                            "application/json": {"example": {"to": {"country": "FR"}, "weight_grams": 1200}}
                        }
                    },
                    "responses": {
                        "200": {
                            "description": "Offers, in any order. One with available false cannot be booked.",
                            "content": {
                                "application/json": {
                                    "example": {"offers": [{"carrier": "a", "cents": 990, "available": True}]}
                                }
                            },
                        }
                    },
                }
            }
        },
    },
    indent=1,
)


def tickets_of(queue):
    chance = random.Random(queue)
    states = ["open", "pending", "closed"]
    return [
        {"id": number, "state": chance.choice(states), "priority": 1}
        for number in range(chance.randint(55, 90))
    ]


def answer_tickets(path, query, headers, body):
    if headers.get("X-Helpdesk-Key") != KEY:
        return 401, {"error": "bad key"}
    if path != "/v2/tickets" or "queue" not in query:
        return 404, {"error": "not found"}
    tickets = tickets_of(query["queue"])
    start = int(query.get("after", "c0")[1:])
    cursor = f"c{start + 25}" if start + 25 < len(tickets) else None
    return 200, {"data": tickets[start : start + 25], "paging": {"next": cursor}}


def open_tickets(queue):
    return sum(ticket["state"] != "closed" for ticket in tickets_of(queue))


def offers_for(country, grams):
    chance = random.Random(country)
    offers = [
        {"carrier": name, "cents": chance.randint(500, 900) + grams // 10, "available": True}
        for name in "abc"
    ]
    return [{"carrier": "d", "cents": 100, "available": False}, *offers]


def answer_rates(path, query, headers, body):
    if query.get("access_key") != KEY:
        return 401, {"error": "bad key"}
    if path != "/api/quotes" or not body:
        return 404, {"error": "not found"}
    # The description is out of date, as many are, so only a real response shows this.
    offers = offers_for(body["to"]["country"], body["weight_grams"])
    return 200, {"result": {"offers": offers}}


def cheapest_price(country, kilograms):
    return (
        min(offer["cents"] for offer in offers_for(country, round(kilograms * 1000)) if offer["available"])
        / 100
    )


APIS = {
    "helpdesk.md": (
        "Count the open tickets in a queue of our helpdesk",
        TICKETS_DOC,
        answer_tickets,
        open_tickets,
        [{"queue": "billing"}, {"queue": "returns & refunds"}, {"queue": "it"}],
    ),
    "rates.json": (
        "The price in euros of the cheapest offer that can be booked for a parcel",
        RATES_DOC,
        answer_rates,
        cheapest_price,
        [
            {"country": "DE", "kilograms": 2},
            {"country": "SE", "kilograms": 0.35},
            {"country": "IT", "kilograms": 11.5},
        ],
    ),
}


@contextmanager
def api_server(answer):
    """Serve an API on loopback, and give its host and port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            status, value = answer(url.path, dict(parse_qsl(url.query)), self.headers, body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


# Ten related requests: the words, the examples of which the first two are shown, and the earlier requests whose
# functions could serve or help.

SERIES = [
    (
        "Read a duration such as 1h 30m or 2d as a number of minutes",
        ["'1h 30m' -> 90", "'2d' -> 2880", "'45m' -> 45", "'1d 1h 1m' -> 1501"],
        [],
    ),
    (
        "Write a number of minutes as a duration, such as 1h 30m",
        ["90 -> '1h 30m'", "2885 -> '2d 5m'", "45 -> '45m'", "1500 -> '1d 1h'"],
        [],
    ),
    (
        "Add up a list of durations, and give the total as a duration",
        ["['1h 30m', '45m'] -> '2h 15m'", "['23h', '2h'] -> '1d 1h'", "['1d', '1m', '59m'] -> '1d 1h'"],
        [0, 1],
    ),
    (
        "How many minutes is a time span like 3h 5m?",
        ["'3h 5m' -> 185", "'1d 2m' -> 1442", "'7h' -> 420"],
        [0],
    ),
    (
        "The fee for a duration at an hourly rate, rounded to cents",
        ["'1h 30m', 80 -> 120.0", "'20m', 100 -> 33.33", "'2h 5m', 60 -> 125.0"],
        [0],
    ),
    (
        "Sort durations from the shortest to the longest",
        [
            "['2h', '90m', '1d'] -> ['90m', '2h', '1d']",
            "['1h', '5m'] -> ['5m', '1h']",
            "['25h', '1d'] -> ['1d', '25h']",
        ],
        [0],
    ),
    (
        "Read a duration as minutes, where a day may be a working day of a given number of hours",
        ["'2d', 8 -> 960", "'1d 1h', 6 -> 420", "'3d 5m', 7 -> 1265"],
        [0],
    ),
    (
        "Normalise a duration, so that 90m becomes 1h 30m",
        ["'90m' -> '1h 30m'", "'26h' -> '1d 2h'", "'1h 60m' -> '2h'"],
        [0, 1],
    ),
    (
        "The sum of several time spans such as 2h and 15m, in the same notation",
        ["['2h', '15m'] -> '2h 15m'", "['30m', '30m', '1d'] -> '1d 1h'", "['1m', '2m'] -> '3m'"],
        [2],
    ),
    (
        "The total fee for a list of durations at an hourly rate, rounded to cents",
        ["['1h', '30m'], 80 -> 120.0", "['10m', '10m'], 100 -> 33.33", "['2h', '5m', '1h'], 60 -> 185.0"],
        [0, 2, 4],
    ),
]
