"""A pack, triggers, `func` within a body, and logs."""

import json
import os
from datetime import datetime

import babyagi

func = babyagi.get_func_instance()


def show(what, value):
    print("RESULT", json.dumps([what, value], sort_keys=True))


def steady(logs):
    names = {log["id"]: log["function_name"] for log in func.get_logs()}
    links = ("parent_log_id", "triggered_by_log_id")
    return [
        {
            key: names.get(value)
            if key in links
            else type(value).__name__
            if key in ("id", "timestamp", "time_spent")
            else value
            for key, value in log.items()
        }
        for log in logs
    ]


babyagi.load_functions(os.path.join(os.path.dirname(__file__), "pack.py"))
began = datetime.now()
show("a pack's function", babyagi.total([1, 2, 6]))
show("a listener that fails", babyagi.total([100], tax=1))
show("logs of a chain", steady(func.get_logs(None, began, datetime.now())))
show("logs by name", steady(babyagi.get_logs_wrapper("check")))
show("func in a body", babyagi.report([200]))
show("a trigger on a dependency", len(func.get_logs("check")))


@func.register_function(metadata={"description": "Hears."}, triggers=["function_added_or_updated"])
def registered(name):
    return name.upper()


func.add_function("late", {"description": "Late."}, "def late():\n    return 1")
show("function_added_or_updated", func.get_logs("registered")[-1]["output"])
try:
    func.add_trigger("late", "tick")
    babyagi.tick()
    show("add_trigger", len(func.get_logs("late")))
except AttributeError as error:
    print("FAILED add_trigger:", error)
