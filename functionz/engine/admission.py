"""Everything that can refuse a call before its function runs."""

from dataclasses import replace
from pathlib import Path

from functionz.access.secrets import Vault
from functionz.definitions.arguments import by_name, json_arguments
from functionz.definitions.grants import Access
from functionz.engine.runnable import Runnable
from functionz.errors import GrantRefused, InvalidArguments, NeedsGrants, Unconfined
from functionz.records.executions import Execution
from functionz.sandbox import folders, policy
from functionz.sandbox.pool import Inputs
from functionz.sandbox.program import Program
from functionz.settings import Settings
from functionz.values.calls import Call
from functionz.values.json_form import Json


def given_arguments(call: Call) -> dict[str, Json]:
    arguments = json_arguments(call.arguments)
    if twice := arguments.keys() & call.files.keys():
        raise InvalidArguments(f"{min(twice)} is given both as a value and as a file.")
    return (
        {**arguments, **{parameter: name for parameter, (name, _) in call.files.items()}}
        if call.files
        else arguments
    )


def named(call: Call, arguments: dict[str, Json], runnable: Runnable) -> Call:
    """The call with every argument under its parameter's name, and none yet for its files."""
    if call.args:
        arguments = json_arguments(by_name(runnable.node.definition, call.args, arguments))
    return Call({key: value for key, value in arguments.items() if key not in call.files}, (), call.files)


class Admission:
    def __init__(self, settings: Settings, database_file: Path | None):
        self._settings = settings
        self._private = [settings.home, *([database_file.parent] if database_file else [])]

    def check_drafts_can_run(self) -> None:
        if (problem := policy.confinement().problem) and not self._settings.allow_unconfined:
            raise Unconfined(
                f"Unapproved code cannot be confined here: {problem}. To run it with your own rights "
                "anyway, set FUNCTIONZ_ALLOW_UNCONFINED=1."
            )

    def admit(self, record: Execution, runnable: Runnable, real: bool) -> None:
        """Describe in the record what is about to run. Unless it is `real`, the rules for drafts and tests apply."""
        node = runnable.node
        record.version, record.content_hash = node.number, node.definition.content_hash
        record.dependencies, record.sources = runnable.dependencies, runnable.sources
        if not node.definition.keep_payloads:
            record.payloads = "withheld"
        # A preview or a replay shows a real result, so stand-ins will not do for it.
        needy = runnable.needs_trust if record.kind == "preview" or record.replay_of else runnable.untestable
        if not real and needy:
            what = "has grants" if needy.definition.grants else "is high risk"
            if record.replay_of and runnable.approved:
                raise NeedsGrants(
                    f"{needy.label} {what}, so a replay acts on the outside again. Say yes (--yes)."
                )
            raise NeedsGrants(f"{needy.label} {what}, so it runs only when approved code is really called.")
        if not runnable.approved:
            self.check_drafts_can_run()
        if node.definition.remote:
            record.confinement = "remote"
        else:
            record.confinement, record.environment = policy.confinement().label, runnable.environment

    def prepare(self, runnable: Runnable, call: Call, vault: Vault | None) -> tuple[Program, Inputs]:
        """Check the arguments and everything that the closure needs. A test has no vault."""
        files = dict(call.files.values())
        arguments = runnable.validator.check(given_arguments(call) if files else call.arguments)
        runnable.check_complete()
        program, grants = runnable.program, runnable.node.definition.grants
        if vault is None:
            placeholders = {name: f"placeholder-for-{name}" for name in grants.secrets}
            return program, Inputs(arguments, placeholders, files)
        for node in runnable.closure if runnable.needs_trust else ():
            vault.values_for(node.label, node.definition.grants.secrets)
        if grants.files:
            program = replace(program, folders=self.folders(grants.files))
        if grants.network:
            program = replace(program, certificates=self._certificates())
        return program, Inputs(arguments, vault.values_for(runnable.node.label, grants.secrets), files)

    def folders(self, granted: dict[str, Access]) -> tuple[tuple[str, bool], ...]:
        return folders.granted(granted, self._private)

    def _certificates(self) -> str | None:
        bundle = policy.trusted_certificates(self._settings.ca_bundle)
        if bundle and not Path(bundle).is_file():
            raise GrantRefused(f"The CA bundle {bundle} is not a file. Check FUNCTIONZ_CA_BUNDLE.")
        return bundle
