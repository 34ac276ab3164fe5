"""From a request that nothing serves yet to tested code: steps 3 and 4."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth.checks.candidate_tests import Candidate, Requirements, verify
from functionz.growth.checks.evidence import is_strong
from functionz.growth.context import RequestContext
from functionz.growth.reuse import matches
from functionz.growth.reuse.matches import Match
from functionz.growth.writers import plans
from functionz.growth.writers.pipelines import chained
from functionz.growth.writers.writer import Writer
from functionz.store.versions import StoredVersion

_PROMISING = 0.5


@dataclass(slots=True)
class Solution:
    """New code: the entry point, and the helpers that were written for it."""

    entry: Candidate
    helpers: dict[str, Candidate] = field(default_factory=dict)


class Builder:
    def __init__(self, context: RequestContext, need: Requirements, nominees: Sequence[StoredVersion]):
        self._context = context
        self._nominees = nominees
        self._need = need

    def build(self) -> Solution | Match:
        """Try a plan of one and a plan of several, the likelier first."""
        context, need = self._context, self._need
        # A helper would have neither the file nor the grants.
        if need.inputs or need.options:
            return self._alone()
        several = plans.has_several_steps(need.text)
        try:
            return self._planned() if several else self._alone()
        except RequestFailed as error:
            if isinstance(error, BudgetExceeded) or not (several or self._could_build_on_others()):
                raise
            context.add_step(
                "plan", f"{error} Trying it as {'one function' if several else 'smaller steps'}."
            )
            failure = error
        try:
            return self._alone() if several else self._planned()
        except RequestFailed as error:
            if several or isinstance(error, BudgetExceeded):
                raise
            context.add_step("plan", str(error))
            # What went wrong with the function itself says more than what went wrong with a plan for it.
            raise failure from None

    def _could_build_on_others(self) -> bool:
        """A small model plans a copy of whatever it is shown, which only the requester's examples would expose."""
        return is_strong(self._need.examples) and bool(
            matches.related(self._context, self._need.text, _PROMISING)
        )

    def _alone(self) -> Solution | Match:
        written = Writer(self._context, self._need, self._nominees).write()
        return Solution(written) if isinstance(written, Candidate) else written

    def _planned(self) -> Solution | Match:
        context, nearest = self._context, matches.related(self._context, self._need.text)
        context.add_step("plan", "Asking for a plan.")
        *parts, whole = plans.plan(context, [version.definition for version in nearest])
        steps = [*(part.heading for part in parts), f"{whole.name} (entry point)"]
        context.add_step("plan", f"Plan: {', '.join(steps)}.")
        known = {version.name: version.definition for version in nearest}
        drafts = {version.name: version.number for version in nearest if not version.active}
        helpers: dict[str, Candidate] = {}

        def siblings() -> dict[str, Definition]:
            return {name: helper.trial.definition for name, helper in helpers.items()}

        def uses(part: plans.Planned) -> dict[str, Definition]:
            return {name: known[name] for name in part.dependencies if name in known and name != part.name}

        def write(
            need: Requirements, part: plans.Planned, nominees: Sequence[StoredVersion]
        ) -> Candidate | Match:
            return Writer(context, replace(need, uses=uses(part)), nominees, siblings(), drafts).write()

        def obtain(part: plans.Planned) -> Definition:
            nominees = matches.nominate(context, f"{part.name}: {part.description}")
            match = write(
                Requirements(part.description, name=part.name, heading=part.heading), part, nominees
            )
            if isinstance(match, Candidate):
                twin = matches.twin_of(context, match, nominees)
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
            definition = chained(context, self._need, whole.name, called, helpers)
            verdict = verify(context, self._need, Trial(definition, siblings(), drafts))
            if isinstance(verdict, Candidate):
                context.add_step("test", f"With each step run on the last one's result, {verdict.summary()}")
                return Solution(verdict, helpers)
        # The requester's own names for the arguments outrank the planner's.
        parameters = self._need.arguments or whole.parameters or (called and called[0].required)
        heading = f"{whole.name}({', '.join(parameters)})" if parameters else None
        entry = write(replace(self._need, name=whole.name, heading=heading), whole, self._nominees)
        return Solution(entry, helpers) if isinstance(entry, Candidate) else entry
