"""Generated secrets and guesses: without a grant, a caller learns nothing of a secret."""

import base64
import re

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from functionz.errors import FunctionzError
from functionz.values.json_form import record_to_json
from tests.support.libraries import acting_as
from tests.support.sources import returning

ECHO = """
import warnings

def echo(texts: list[str], fail: bool = False):
    print(*texts)
    if fail:
        raise ValueError(relay(texts))
    open("out.txt", "w").write("".join(texts))
    return {"same": relay(texts), "apart": far_relay(texts), "size": len("".join(texts)) + 5000}
"""
# What differs between two runs whatever the secrets are.
_VOLATILE = re.compile(r"\b[0-9a-f]{24}\b|\d{4}-\d\d-\d\dT[\d:.+]+|'(duration_ms|seconds)': [\d.e-]+")


def everything_read(caller, guesses):
    """Send the guesses in every way that a caller can, and give all that it can read afterwards."""
    seen, keys = [], []
    attempts = [
        lambda: caller.run("echo", {"texts": guesses}, on_behalf_of=f"for {guesses[0]}."),
        lambda: caller.run("echo", {"texts": guesses, "fail": True}),
        lambda: caller.run("echo", {"texts": [1, *guesses], guesses[0]: "x" * 50 + guesses[0]}),
        lambda: caller.run("absent", {"texts": guesses}),
        lambda: caller.run(guesses[0] + "!" * 60),
        lambda: caller.submit("echo", {"texts": guesses}),
    ]
    for attempt in attempts:
        try:
            seen.append(answer := attempt())
            keys.append(getattr(answer, "execution_id", None) or answer.id)
        except FunctionzError as error:
            seen.append([str(error), error.traceback])
            keys.append(error.execution_id)
    seen.append(caller.get_file(keys[0], "out.txt"))
    seen += [caller.provenance(key).execution for key in keys]
    seen += [list(caller.executions(parent_id=key)) for key in keys]
    seen.append(caller.request(f"Repeat {guesses}", arguments={"texts": guesses}, wait=False))
    caller.cancel_request(seen[-1].id)
    return _VOLATILE.sub("", repr(record_to_json(seen)))


@st.composite
def secrets_and_guesses(draw):
    words = st.text("abx05=/ é'\"\\", min_size=4, max_size=12)
    secrets = draw(
        st.lists(words | st.sampled_from(["echo", "5004", "ValueError", "texts"]), min_size=1, max_size=3)
    )
    guesses = []
    for secret in secrets:
        cut = draw(st.integers(1, len(secret)))
        guesses += [
            secret,
            secret[:cut] + "…",
            "…" + secret[cut:],
            base64.b64encode(secret.encode()).decode(),
        ]
    return secrets, draw(st.permutations(guesses))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(secrets_and_guesses())
def test_without_a_grant_a_caller_reads_the_same_whatever_secrets_are_set(lib, drawn):
    secrets, guesses = drawn
    if not list(lib.functions()):
        lib.add(returning("texts", "relay", "texts"))
        lib.add(returning("texts", "far_relay", "texts"), fresh=True)
        lib.add(ECHO)
    caller = acting_as(lib, "caller")
    with_none = everything_read(caller, guesses)
    for number, secret in enumerate(secrets):
        lib.set_secret(f"key_{number}", secret)
    try:
        assert everything_read(caller, guesses) == with_none
    finally:
        for number in range(len(secrets)):
            lib.delete_secret(f"key_{number}")
