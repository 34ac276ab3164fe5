"""Python as people write it: pydantic, decorators, tool classes, generators, pools and tables."""

import textwrap

import pytest

from functionz.errors import ExecutionError, InvalidArguments, InvalidResult, InvalidSource
from tests.support.libraries import last
from tests.support.sources import returning


def add(lib, source, **options):
    return lib.add(textwrap.dedent(source), **options)


def add_files(lib, folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
    return lib.add_files(folder)


def test_pydantic_checks_limits_and_gives_defaults(lib):
    source = """
        from typing import Annotated
        from pydantic import AfterValidator, Field, HttpUrl, conlist

        Code = Annotated[str, Field(pattern="^[a-z]+$"), AfterValidator(str.upper)]

        def order(
            code: Code,
            sizes: conlist(int, min_length=1) = [1],
            site: HttpUrl | None = None,
            count: int = Field(3, le=9, description="How many."),
            tags: list[str] = Field(default_factory=list),
        ):
            return [code, sizes, site and site.host, count, tags]
    """
    schema = add(lib, source).input_schema
    assert schema["required"] == ["code"]
    assert {"default": 3, "maximum": 9, "description": "How many."}.items() <= schema["properties"][
        "count"
    ].items()
    assert lib.call("order", {"code": "ab", "site": "https://example.com/x"}) == [
        "AB",
        [1],
        "example.com",
        3,
        [],
    ]
    for wrong in ({"code": "a1"}, {"sizes": []}, {"site": "nowhere"}, {"count": 10}):
        with pytest.raises(InvalidArguments, match=next(iter(wrong))):
            lib.call("order", {"code": "ab", **wrong})


def test_pydantic_builds_the_models(lib):
    source = """
        from typing import Generic, Literal, TypeVar
        from pydantic import BaseModel, ConfigDict, Field, field_validator
        from pydantic.alias_generators import to_camel

        T = TypeVar("T")

        class Camel(BaseModel):
            model_config = ConfigDict(alias_generator=to_camel, extra="allow")

        class Dated(BaseModel):
            year: int = 2000

            @field_validator("year", mode="before")
            @classmethod
            def from_words(cls, year):
                return 1999 if year == "long ago" else year

        class Card(Camel, Dated):
            kind: Literal["card"]
            last_digits: str

        class Cash(BaseModel):
            kind: Literal["cash"]

        class Page(BaseModel, Generic[T]):
            items: list[T]

        def pay(page: Page[Card | Cash], tip: Card | Cash = Field(None, discriminator="kind")):
            return [[type(item).__name__, item] for item in [*page.items, tip]]
    """
    add(lib, source)
    card = {"kind": "card", "lastDigits": "42", "year": "long ago", "note": 1}
    assert lib.call("pay", {"page": {"items": [card]}, "tip": {"kind": "cash"}}) == [
        ["Card", {"kind": "card", "last_digits": "42", "year": 1999, "note": 1}],
        ["Cash", {"kind": "cash"}],
    ]
    with pytest.raises(InvalidArguments, match="lastDigits"):
        lib.call("pay", {"page": {"items": [{"kind": "card"}]}})


def test_the_host_runs_no_validator(lib, tmp_path):
    source = f"""
        from typing import Annotated
        from pydantic import BeforeValidator

        def f(n: Annotated[int, BeforeValidator(lambda n: open({str(tmp_path / "ran")!r}, "w"))]):
            return n
    """
    add(lib, source)
    with pytest.raises(ExecutionError, match="PermissionError"):
        lib.call("f", {"n": 1})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("wrapper", "signature", "arguments", "result"),
    [
        ("(*args, **kwargs): return f('db', *args, **kwargs)", "db, n: int", {"n": 2}, ["db", 2]),
        ("(*args, **kwargs): return f(*args, db='db', **kwargs)", "n: int, db", {"n": 2}, ["db", 2]),
        ("(**kwargs): kwargs['db'] = 'db'; return f(**kwargs)", "db, n: int", {"n": 2}, ["db", 2]),
        (
            "(n, loud=False): return f('DB' if loud else 'db', n)",
            "db, n: int",
            {"n": 2, "loud": 1},
            ["DB", 2],
        ),
        ("(*args): return f(*args)", "db, n: int = 5", {"db": "x"}, ["x", 5]),
    ],
)
def test_a_caller_gives_what_the_decorator_leaves_open(lib, wrapper, signature, arguments, result):
    source = f"""
        def _supplied(f):
            def wrapper{wrapper}
            return wrapper

        @_supplied
        def query({signature}):
            return [db, n]
    """
    add(lib, source)
    assert lib.call("query", arguments) == result


def test_a_decorator_that_leaves_no_function_is_refused(lib):
    with pytest.raises(InvalidSource, match="a context manager"):
        lib.add("from contextlib import contextmanager as cm\n@cm\ndef f():\n    yield")


def test_singledispatch_in_a_folder_keeps_its_registrations(lib, tmp_path):
    shapes = """
        import functools

        @functools.singledispatch
        def size(value):
            return 1

        @size.register(list)
        def _(value):
            return sum(map(size, value))

        size.register(str, len)
    """
    add_files(lib, tmp_path, shapes=shapes)
    assert lib.call("size", {"value": ["abc", [0, 0]]}) == 5


def test_the_methods_of_a_tools_class_become_functions(lib, tmp_path):
    tools = '''
        """
        title: Greeter
        requirements: pydantic>=2
        """
        from pydantic import BaseModel

        class Tools:
            class Valves(BaseModel):
                greeting: str = "Hello"

            def __init__(self):
                self.valves = self.Valves()

            async def greet(self, name: str, __user__: dict, __event_emitter__=None) -> str:
                """Greet someone."""
                await __event_emitter__({"type": "status"})
                return f"{self.valves.greeting}, {__user__.get('name', name)}"

            async def ask(self, __event_call__):
                return await __event_call__({})
    '''
    report = add_files(lib, tmp_path, greeter=tools)
    assert lib.call("greet", {"name": "you"}) == "Hello, you"
    assert (lib.get("greet").description, lib.get("greet").requirements) == (
        "Greet someone.",
        ["pydantic>=2"],
    )
    assert ["only Open WebUI" in remark.reason for remark in report.skipped] == [True]


def test_a_test_file_is_known_by_what_it_holds(lib, tmp_path):
    add_files(
        lib,
        tmp_path,
        speed_test="def mbps(bits): return bits / 1e6",
        mbps_test="def test_it(): assert False",
        calendar="import calendar\ndef calendar_days(year): return 365 + calendar.isleap(year)",
    )
    assert [function.name for function in lib.functions()] == ["calendar_days", "mbps"]
    assert lib.call("calendar_days", {"year": 2024}) == 366


def test_generators_are_iterators_to_a_function_and_lists_to_a_caller(lib):
    lib.add("def rows():\n    yield from (1, 2, 3)")
    lib.add("async def ticks():\n    for n in (4, 5):\n        yield n")
    lib.add(
        "async def both():\n    left = rows()\n    return next(left), list(left), [n async for n in ticks()]"
    )
    assert (lib.call("ticks"), lib.call("both")) == ([4, 5], [1, [2, 3], [4, 5]])


def test_what_a_module_sets_up_does_not_pile_up(lib):
    source = """
        import logging, os, sys

        sys.path.insert(0, os.path.dirname(__file__))
        log = logging.getLogger("app.jobs")
        log.addHandler(logging.StreamHandler())

        def f():
            log.warning("once")
            return len(sys.path)
    """
    add(lib, source)
    assert len({lib.call("f") for _ in range(3)}) == 1
    assert last(lib).output == "once\n"


@pytest.mark.parametrize(
    ("pool", "options"),
    [
        ("multiprocessing.pool.ThreadPool(3)", {}),
        ("concurrent.futures.ThreadPoolExecutor(8)", {}),
        ("multiprocessing.Pool(2)", {"subprocess": True}),
        ("concurrent.futures.ProcessPoolExecutor(2)", {"subprocess": True}),
    ],
)
def test_pools(lib, pool, options):
    source = f"""
        import concurrent.futures, multiprocessing.pool

        def _square(n):
            return n * n

        def squares():
            with {pool} as pool:
                return list(pool.map(_square, range(4)))
    """
    add(lib, source, **options)
    assert lib.call("squares") == [0, 1, 4, 9]


def test_a_pool_of_processes_without_the_grant_names_it(lib):
    lib.add(returning("multiprocessing.Pool(2).map(abs, [-1])", before="import multiprocessing"))
    with pytest.raises(ExecutionError, match=r"programs.*without a grant"):
        lib.call("f")


def test_no_value_of_a_table_is_lost(lib):
    source = """
        import pandas as pd

        def f(repeat: bool = False):
            if repeat:
                return pd.concat([pd.DataFrame({"n": [1]}), pd.DataFrame({"n": [2]})], axis=1)
            days = pd.Series([3, 4], index=pd.period_range("2026-01", periods=2, freq="M"))
            return [days, pd.cut([1], [0, 5])[0]]
    """
    add(lib, source)
    assert lib.call("f") == [{"2026-01": 3, "2026-02": 4}, "(0, 5]"]
    with pytest.raises(InvalidResult, match="'n' is repeated"):
        lib.call("f", {"repeat": True})
