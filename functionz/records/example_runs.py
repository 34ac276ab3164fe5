"""The report of `functionz test`, which runs functions' examples."""

from dataclasses import dataclass
from typing import Literal, Self

Verdict = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class ExampleRun:
    """How one example went, or why a function or a file could not be tested."""

    subject: str
    """The function or the file."""
    call: str
    """The example's call. It is empty if this is about the whole subject."""
    verdict: Verdict
    message: str = ""
    seconds: float = 0


@dataclass(frozen=True, slots=True)
class ExampleReport:
    """Every example that was run, and the number with each verdict. It is `ok` unless one has failed."""

    ok: bool
    passed: int
    failed: int
    skipped: int
    items: list[ExampleRun]

    @classmethod
    def of(cls, runs: list[ExampleRun]) -> Self:
        """Return the report of these runs."""
        verdicts = [run.verdict for run in runs]
        return cls(
            ok="failed" not in verdicts,
            passed=verdicts.count("passed"),
            failed=verdicts.count("failed"),
            skipped=verdicts.count("skipped"),
            items=runs,
        )
