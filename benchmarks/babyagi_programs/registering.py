"""Registering, calling, dependencies, imports, secrets, errors and versions."""

import json

import babyagi

func = babyagi.get_func_instance()
SUFFIX = "!"


def show(what, value):
    print("RESULT", json.dumps([what, value], sort_keys=True))


def steady(function):
    return {
        key: sorted(value) if key in ("imports", "dependencies") else value
        for key, value in function.items()
        if key != "created_date"
    }


@babyagi.register_function(metadata={"description": "A word.", "tags": ["demo"], "owner": {"team": 7}})
def world():
    return "world"


@babyagi.register_function(metadata={"description": "Greets."}, dependencies=["world"])
def hello(greeting: str = "Hello"):
    print("RESULT", '["printed by a body", true]')
    return f"{greeting} {world()}{SUFFIX}"


@func.register_function({"description": "Circle."}, ["math", {"name": "calendar", "lib": "calendar"}])
def circle(radius: float) -> dict:
    return {"area": round(math.pi * radius**2, 3), "text": calendar.month_name[datetime(2020, 1, 2).month]}


babyagi.add_key_wrapper("first_key", "abcdef")
func.add_key("second_key", "uvwxyz12")


@func.register_function(
    metadata={"description": "Signs."},
    imports={"name": "hashlib", "lib": "hashlib"},
    key_dependencies=["first_key"],
)
def sign(text):
    keys = globals()["first_key"] + globals().get("second_key") + globals().get("no_key", "-")
    return hashlib.sha256((keys + text).encode()).hexdigest()


show("a decorated function", hello())
show("as an attribute", babyagi.hello("Hi"))
show("by execute_function", func.execute_function("circle", radius=2.5))
show("as an attribute of func", func.circle(1.5))
show("secrets", sign("x"))
show("get_function", [steady(func.get_function(name)) for name in ("world", "hello", "circle", "sign")])
show(
    "an absent function",
    [func.get_function("absent"), func.get_function_versions("absent"), hasattr(babyagi, "absent")],
)
show("get_function_imports", sorted(func.get_function_imports("circle"), key=lambda item: item["name"]))

func.add_function("half", {"description": "Halves."}, "def half(n):\n    return math.floor(n / 2)", ["math"])
func.add_function(
    "quarter", {"description": "Quarters."}, "def quarter(n):\n    return half(half(n))", None, ["half"]
)
show("add_function", babyagi.quarter(10))
func.update_function("half", code="def half(n):\n    return math.ceil(n / 2)", imports=["math"])
show("update_function", babyagi.quarter(10))
func.activate_function_version("half", 1)
show("activate_function_version", babyagi.quarter(10))
show("get_function_versions", list(map(steady, func.get_function_versions("half"))))
show("get_all_functions", [one["name"] for one in func.get_all_functions()][-6:])
show("display", [line for line in func.display().split("\n\n")[-1].split("\n") if "Created" not in line])

show(
    "add_new_function",
    babyagi.add_new_function("pick", "def pick(key):\n    return {'a': 1}[key]", {"description": "Picks."}),
)
show("execute_function_wrapper", babyagi.execute_function_wrapper("pick", "a"))
show("get_function_wrapper", steady(babyagi.get_function_wrapper("pick")))
show("get_all_functions_wrapper", babyagi.get_all_functions_wrapper()[-1]["name"])
babyagi.activate_function_version_wrapper("half", 2)
show(
    "get_function_versions_wrapper",
    [one["is_active"] for one in babyagi.get_function_versions_wrapper("half")],
)
for what, attempt in (
    ("a raised error", lambda: babyagi.pick("b")),
    ("a missing argument", babyagi.pick),
    ("an unknown name", lambda: func.execute_function("absent")),
):
    try:
        attempt()
    except (KeyError, TypeError, ValueError) as error:
        show(what, [type(error).__name__, str(error) if isinstance(error, KeyError) else ""])
