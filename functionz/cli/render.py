"""Records as a person reads them. Each takes the JSON that REST gives, so it serves a remote library too."""

from functionz.cli.backend import server_url
from functionz.cli.console import code, diff, fields, local_time, note, program, say, table, value_text
from functionz.records.phrases import EVIDENCE, grants_text
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import Json

# Of a payload in a table's row.
LISTED_CHARS = 60


def _reference(version: Json) -> str:
    return f"{version['name']}@{version['version']}"


def _state(version: Json) -> str:
    if version.get("retired") and version["status"] != "draft":
        return "retired"
    return "active" if version["active"] else str(version["status"])


def _summary(version: Json) -> str:
    return shorten(version["description"].split("\n")[0], 80)


def queued(record: Json) -> None:
    say(record["id"])
    if not server_url():
        note(f"It is {record['status']}. It runs when `functionz serve` or `functionz worker` is running.")


def change(version: Json) -> None:
    state = "approved and active" if version["active"] else version["status"].replace("draft", "a draft")
    say(f"{_reference(version)} is {'unchanged, and ' * (not version['changed'])}{state}.")
    if version["status"] == "draft":
        say(f"A reviewer approves it with: {program()} approve {_reference(version)}")
    if version["also_approved"]:
        say(f"Approved with it: {', '.join(version['also_approved'])}.")
    for warning in version["warnings"]:
        note(f"Warning: {warning}", "yellow")


def skipped(report: Json) -> None:
    for remark in report["skipped"]:
        note(f"Skipped {remark['subject']}: {remark['reason']}", "yellow")


def added(report: Json) -> None:
    for version in report["items"]:
        change(version)
    skipped(report)


def confirmations(page: Json) -> None:
    for run in page["items"]:
        say(f"# A high-risk call by {run['caller']}, waiting until {local_time(run['expires_at'])}", "bold")
        say(f"{run['function']}@{run['version']} {value_text(run['arguments'])}")
        fields([("Reached from", " -> ".join(run["ancestry"] or ()))])
        say(f"Confirm with: {program()} confirm {run['id']}")
        say(f"Decline with: {program()} cancel {run['id']}")
        say()


def function(version: Json) -> None:
    say(f"# {_reference(version)} ({_state(version)})", "bold")
    code(version["code"])
    say()
    examples = (Example(**example) for example in version["examples"])
    origin = f" with {version['model']}, request {version['request_id']}" if version["request_id"] else ""
    limits = f"{version['timeout']:g} s, {version['memory_mb']} MB" + ", a fresh process" * version["fresh"]
    decision = version["decided_by"] and f"by {version['decided_by']}, {local_time(version['decided_at'])}"
    fields(
        [
            ("Description", version["description"] if version["description"] not in version["code"] else ""),
            ("Depends on", ", ".join(version["dependencies"])),
            ("Tested with", ", ".join(version["tested_with"])),
            ("Grants", "\n".join(grants_text(version["grants"]))),
            (
                "Reaches",
                "\n".join(
                    f"{g}, in {n}"
                    for n, held in version["dependency_grants"].items()
                    for g in grants_text(held)
                ),
            ),
            (
                "Triggers",
                "\n".join(" ".join(filter(None, trigger.values())) for trigger in version["triggers"]),
            ),
            ("Risk", "high: a person confirms each call" if version["risk"] == "high" else ""),
            ("Idempotent", "yes" if version["idempotent"] else ""),
            ("Payloads", "" if version["keep_payloads"] else "never kept"),
            ("Imports", ", ".join(version["imports"])),
            ("Examples", "\n".join(f"{e.call_text(version['name'])} -> {brief(e.result)}" for e in examples)),
            ("Responses", "\n".join(version["responses"])),
            ("Evidence", EVIDENCE[version["evidence"]]),
            ("Limits", limits),
            ("Labels", ", ".join(version["labels"])),
            ("Added", f"by {version['created_by']}{origin}, {local_time(version['created_at'])}"),
            (version["status"].capitalize(), decision),
            ("Note", version["note"]),
            (
                "Drafts",
                ", ".join(
                    f"{version['name']}@{n}" for n in version.get("drafts", ()) if n != version["version"]
                ),
            ),
        ]
    )


def review(page: Json) -> None:
    if not page["items"]:
        note("No draft is waiting for review.")
    for draft in page["items"]:
        function(draft)
        say(f"Approve with: {program()} approve {_reference(draft)}")
        say(f"Reject with:  {program()} reject {_reference(draft)} --note WHY")
        say()


def functions(page: Json) -> None:
    rows = ((f["name"], f["version"], _state(f), _summary(f)) for f in page["items"])
    table(
        ("Name", "Version", "State", "Description"),
        rows,
        "The library is empty. Start with `functionz request` or `functionz add`.",
    )


def versions(page: Json) -> None:
    rows = (
        (v["version"], _state(v), local_time(v["created_at"]), v["created_by"], v["signature"])
        for v in page["items"]
    )
    table(("Version", "State", "Added", "By", "Signature"), rows, "")


def hits(page: Json) -> None:
    rows = (
        (h["name"], f"{h['score']:.2f}", "active" if h["approved"] else "draft", _summary(h))
        for h in page["items"]
    )
    table(("Name", "Score", "State", "Description"), rows, "There is nothing to search yet.")


def executions(page: Json) -> None:
    def row(run: Json) -> tuple[object, ...]:
        name = run["function"] + (f"@{run['version']}" if run["version"] else "")
        ending = (
            value_text(run["result"], LISTED_CHARS)
            if run["status"] == "succeeded"
            else shorten(run["error"] or "", 100)
        )
        kept = run["payloads"] == "kept"
        call = f"{value_text(run['arguments'], LISTED_CHARS)} -> {ending}" if kept else f"({run['payloads']})"
        return run["id"], local_time(run["started_at"]), name, run["kind"], run["status"], run["caller"], call

    headings = ("Execution", "Started", "Function", "Kind", "Status", "Caller", "Call")
    table(headings, map(row, page["items"]), "No execution matches.")


def execution(run: Json) -> None:
    shown = {
        key: value_text(run[key])
        for key in ("arguments", "result", "environment", "unlisted_calls")
        if run[key] is not None
    }
    plain = (
        "id",
        "function",
        "version",
        "kind",
        "status",
        "caller",
        "error",
        "output",
        "traceback",
        "parent_id",
        "request_id",
    )
    pairs = {**{key: run[key] for key in plain}, **shown, "confinement": run["confinement"]}
    pairs |= {"dependencies": ", ".join(run["dependencies"] or ()), "started": local_time(run["started_at"])}
    pairs |= {key: run[key] for key in ("trigger", "triggered_by", "retry_of", "replay_of", "confirmed_by")}
    pairs |= {"on behalf of": run["on_behalf_of"], "payloads": run["payloads"] != "kept" and run["payloads"]}
    pairs |= {"notes": "\n".join(run["notes"]), "files": ", ".join(file["name"] for file in run["files"])}
    pairs["duration"] = run["duration_ms"] and f"{run['duration_ms']:.1f} ms"
    fields((key.replace("_calls", "").replace("_", " ").capitalize(), value) for key, value in pairs.items())


def audit(page: Json) -> None:
    rows = (
        (local_time(e["at"]), e["actor"], e["action"], e["subject"], value_text(e["details"]))
        for e in page["items"]
    )
    table(("Time", "Actor", "Action", "Subject", "Details"), rows, "No event matches.")


def usage(found: Json) -> None:
    def row(label: str, day: Json) -> tuple[object, ...]:
        times = (f"{day[key]:g} ms" if day[key] else "" for key in ("median_ms", "p95_ms"))
        return label, day["calls"], day["failures"], *times, day["functions"]

    rows = [row(day["day"], day) for day in found["days"] if day["calls"]]
    headings = ("Day (UTC)", "Calls", "Failures", "Median", "p95", "Active functions")
    table(headings, [*rows, row("In all", found["total"])] if len(rows) > 1 else rows, "Nothing was called.")


def schedules(page: Json) -> None:
    rows = (
        (f"{s['function']}@{s['version']}", s["cron"], s["timezone"], local_time(s["next_at"]), s["runs_as"])
        for s in page["items"]
    )
    table(("Function", "Cron", "Zone", "Next", "Runs as"), rows, "No active function has the option cron.")


def graph(page: Json) -> None:
    verbs = {"calls": "calls", "after": "triggers", "after_failure": "on failure, triggers"}
    rows = ((edge["source"], verbs[edge["kind"]], edge["target"]) for edge in page["items"])
    table(("Function", "", "Function"), rows, "No function calls or triggers another.")


def one_review(found: Json) -> None:
    for member in found["members"]:
        function(member["version"])
        diff(member["diff"])
        for test in member["tests"]:
            outcome = {True: "pass", False: "FAIL", None: "not run"}[test["passed"]]
            say(
                f"  {outcome}  {test['call']} -> {brief(test['expected'])} ({test['written_by'].replace('_', ' ')})"
            )
        for advice in member["warnings"]:
            say(f"{f'Line {line}: ' if (line := advice['line']) else ''}{advice['message']}", "yellow")
        fields([("Affects", ", ".join(member["dependents"]))])
        say()
    for label in found["dynamic"]:
        say(
            f"{label} can call any function that its caller may, and so put that one's grants to use.",
            "yellow",
        )
    for obstacle in found["obstacles"]:
        say(obstacle, "red")


def tokens(page: Json) -> None:
    def row(token: Json) -> tuple[object, ...]:
        ending = (
            f"revoked {local_time(token['revoked_at'])}"
            if token["revoked_at"]
            else local_time(token["expires_at"])
        )
        restrictions = [*token["allow"], *(f"no {denied}" for denied in token["deny"])]
        return (
            token["name"],
            token["role"],
            local_time(token["created_at"]),
            ending or "never",
            ", ".join(restrictions),
        )

    table(
        ("Name", "Role", "Created", "Expires", "Limited to"), map(row, page["items"]), "There are no tokens."
    )


def diagnosis(found: Json) -> None:
    if found["confined"]:
        say(f"The sandbox is enforced by Landlock and seccomp ({found['confinement']}).", "bold green")
    else:
        say(f"Functions are NOT confined here: {found['problem'] or 'a check below failed'}.", "bold red")
        refused = "are refused, unless FUNCTIONZ_ALLOW_UNCONFINED=1"
        say(f"Drafts {'run anyway' if found['drafts_allowed'] else refused}.")
    for what, denied in found["denied"].items():
        say(f"  {'denied ' if denied else 'ALLOWED'}  {what}", "" if denied else "red")
    say()
    fields(
        (key.split("_")[0].capitalize(), found[key])
        for key in ("home", "database", "model", "embedding_model", "python")
    )
    fields([("Background", f"{found['background_processes']} serve or worker processes are running")])
    for line in found["notes"]:
        say(line)
