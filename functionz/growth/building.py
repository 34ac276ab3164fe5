"""From a request that nothing serves yet to tested code: steps 3 and 4."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from functionz.catalog.closure import Trial
from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth import planning, reuse
from functionz.growth.chaining import chained
from functionz.growth.evidence import is_strong
from functionz.growth.reuse import Match
from functionz.growth.verifying import Need, Written, verify
from functionz.growth.work import Work
from functionz.growth.writing import Writer
from functionz.spec.definition import Definition
from functionz.store.versions import StoredVersion

_PROMISING = 0.5


@dataclass(slots=True)
class Solution:
    """New code: the entry point, and the helpers that were written for it."""

    entry: Written
    helpers: dict[str, Written] = field(default_factory=dict)


class Builder:
    def __init__(self, work: Work, need: Need, nominees: Sequence[StoredVersion]):
        self._work = work
        self._nominees = nominees
        self._need = need

    def build(self) -> Solution | Match:
        """Try a plan of one and a plan of several, the likelier first."""
        work, need = self._work, self._need
        # A helper would have neither the file nor the grants.
        if need.inputs or need.options:
            return self._alone()
        several = planning.has_several_steps(need.text)
        try:
            return self._planned() if several else self._alone()
        except RequestFailed as error:
            if isinstance(error, BudgetExceeded) or not (several or self._could_build_on_others()):
                raise
            work.say("plan", f"{error} Trying it as {'one function' if several else 'smaller steps'}.")
            failure = error
        try:
            return self._alone() if several else self._planned()
        except RequestFailed as error:
            if several or isinstance(error, BudgetExceeded):
                raise
            work.say("plan", str(error))
            # What went wrong with the function itself says more than what went wrong with a plan for it.
            raise failure from None

    def _could_build_on_others(self) -> bool:
        """A small model plans a copy of whatever it is shown, which only the requester's examples would expose."""
        return is_strong(self._need.examples) and bool(reuse.related(self._work, self._need.text, _PROMISING))

    def _alone(self) -> Solution | Match:
        written = Writer(self._work, self._need, self._nominees).write()
        return Solution(written) if isinstance(written, Written) else written

    def _planned(self) -> Solution | Match:
        work, nearest = self._work, reuse.related(self._work, self._need.text)
        work.say("plan", "Asking for a plan.")
        *parts, whole = planning.plan(work, [version.definition for version in nearest])
        steps = [*(part.heading for part in parts), f"{whole.name} (entry point)"]
        work.say("plan", f"Plan: {', '.join(steps)}.")
        known = {version.name: version.definition for version in nearest}
        drafts = {version.name: version.number for version in nearest if not version.active}
        helpers: dict[str, Written] = {}

        def siblings() -> dict[str, Definition]:
            return {name: helper.trial.definition for name, helper in helpers.items()}

        def uses(part: planning.Planned) -> dict[str, Definition]:
            return {name: known[name] for name in part.dependencies if name in known and name != part.name}

        def write(need: Need, part: planning.Planned, nominees: Sequence[StoredVersion]) -> Written | Match:
            return Writer(work, replace(need, uses=uses(part)), nominees, siblings(), drafts).write()

        def obtain(part: planning.Planned) -> Definition:
            nominees = reuse.nominate(work, f"{part.name}: {part.description}")
            match = write(Need(part.description, name=part.name, heading=part.heading), part, nominees)
            if isinstance(match, Written):
                twin = reuse.twin_of(work, match, nominees)
                if twin is None:
                    helpers[match.trial.definition.name] = match
                    return match.trial.definition
                match = twin
            if not match.version.active:
                drafts[match.version.name] = match.version.number
            return match.version.definition

        for part in parts:
            known[part.name] = obtain(part)
        called = list(uses(whole).values())
        if len(called) > 1 and self._need.examples:
            definition = chained(work, self._need, whole.name, called, helpers)
            verdict = verify(work, self._need, Trial(definition, siblings(), drafts))
            if isinstance(verdict, Written):
                work.say("test", f"With each step run on the last one's result, {verdict.summary()}")
                return Solution(verdict, helpers)
        # The requester's own names for the arguments outrank the planner's.
        parameters = self._need.arguments or whole.parameters or (called and called[0].required)
        heading = f"{whole.name}({', '.join(parameters)})" if parameters else None
        entry = write(replace(self._need, name=whole.name, heading=heading), whole, self._nominees)
        return Solution(entry, helpers) if isinstance(entry, Written) else entry
