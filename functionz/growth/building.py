"""From a request that nothing serves yet to tested code: steps 3 and 4."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth import planning, reuse
from functionz.growth.evidence import is_strong
from functionz.growth.reuse import Match
from functionz.growth.verifying import Need, Written
from functionz.growth.work import Work
from functionz.growth.writing import Disputed, Writer, with_tests
from functionz.spec.definition import Definition
from functionz.store.versions import StoredVersion


@dataclass(slots=True)
class Solution:
    """New code: the entry point, and the helpers that were written for it."""

    entry: Written
    helpers: dict[str, Written] = field(default_factory=dict)


class Builder:
    def __init__(self, work: Work, nominees: Sequence[StoredVersion]):
        self._work = work
        self._nominees = nominees
        self._need = Need(work.request.text, work.request.examples, work.request.arguments)

    def build(self) -> Solution | Match:
        """Try a plan of one and a plan of several, the likelier first."""
        work = self._work
        if not is_strong(self._need.examples):
            self._need = with_tests(work, self._need)
            if not self._need.examples and (match := self._passes_tests(self._need, self._nominees)):
                return match
        ways: list[Callable[[], Solution | Match]] = [self._alone, self._planned]
        first, second = reversed(ways) if planning.has_several_steps(work.request.text) else ways
        try:
            return first()
        except RequestFailed as error:
            # Smaller steps would be judged by the same tests.
            if isinstance(error, BudgetExceeded) or (isinstance(error, Disputed) and first == self._alone):
                raise
            work.say(
                "plan",
                f"{error} Trying it as {'one function' if second == self._alone else 'smaller steps'}.",
            )
            failure = error
        try:
            return second()
        except RequestFailed as error:
            if second == self._alone or isinstance(error, BudgetExceeded):
                raise
            work.say("plan", str(error))
            # What went wrong with the function itself says more than what went wrong with a plan for it.
            raise failure from None

    def _passes_tests(self, need: Need, nominees: Sequence[StoredVersion]) -> Match | None:
        if not need.tests or not nominees:
            return None
        found = reuse.by_examples(self._work, nominees, need.tests)
        if isinstance(found, str):
            self._work.say("try", "The model's tests single out no existing function.")
            return None
        self._work.say("try", f"{found.version.name} passes the model's {len(need.tests)} tests.")
        return found

    def _alone(self) -> Solution | Match:
        written = Writer(self._work, self._need, {}, {}).write(self._nominees)
        return Solution(written) if isinstance(written, Written) else written

    def _planned(self) -> Solution | Match:
        work, nearest = self._work, reuse.related(self._work, self._need.text)
        work.say("plan", "Asking for a plan.")
        *parts, whole = planning.plan(work, [version.definition for version in nearest])
        work.say(
            "plan",
            "Plan: " + ", ".join([*(part.heading for part in parts), f"{whole.heading} (entry point)."]),
        )
        known = {version.name: version.definition for version in nearest}
        drafts = {version.name: version.number for version in nearest if not version.active}
        helpers: dict[str, Written] = {}

        def write(need: Need, part: planning.Planned, nominees: Sequence[StoredVersion]) -> Written | Match:
            uses = {name: known[name] for name in part.dependencies if name in known and name != part.name}
            siblings = {name: helper.trial.definition for name, helper in helpers.items()}
            return Writer(work, replace(need, uses=uses), siblings, drafts).write(nominees)

        def obtain(part: planning.Planned) -> Definition:
            need = with_tests(work, Need(part.description, name=part.name, heading=part.heading))
            nominees = reuse.nominate(work, f"{part.name}: {part.description}")
            match = self._passes_tests(need, nominees) or write(need, part, nominees)
            if isinstance(match, Written):
                twin = reuse.twin_of(work, match.trial, match.passed, nominees)
                if twin is None:
                    helpers[match.trial.definition.name] = match
                    return match.trial.definition
                match = twin
            if not match.version.active:
                drafts[match.version.name] = match.version.number
            return match.version.definition

        for part in parts:
            known[part.name] = obtain(part)
        # The requester's own names for the arguments outrank the planner's.
        heading = (
            f"{whole.name}({', '.join(self._need.arguments)})" if self._need.arguments else whole.heading
        )
        entry = write(replace(self._need, name=whole.name, heading=heading), whole, self._nominees)
        return Solution(entry, helpers) if isinstance(entry, Written) else entry
