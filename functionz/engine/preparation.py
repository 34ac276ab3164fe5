"""Prepares what a worker is given: checked arguments, and the secrets, folders and certificates of its grants."""

from dataclasses import replace
from pathlib import Path

from functionz.definitions.arguments import json_arguments
from functionz.definitions.grants import Access
from functionz.definitions.mock_responses import placeholder_for
from functionz.engine.runs import Run
from functionz.errors import GrantRefused, InvalidArguments, Unconfined
from functionz.sandbox import folders, policy
from functionz.sandbox.pool import Inputs
from functionz.sandbox.program import Program
from functionz.settings import Settings
from functionz.values.calls import Call
from functionz.values.json_form import Json


def arguments_with_file_names(call: Call) -> dict[str, Json]:
    """Return a call's arguments in their JSON form, with the name of each file under its parameter."""
    arguments = json_arguments(call.arguments)
    if not call.files:
        return arguments
    given_twice = arguments.keys() & call.files.keys()
    if given_twice:
        raise InvalidArguments(f"{min(given_twice)} is given both as a value and as a file.")
    file_names = {parameter: name for parameter, (name, _) in call.files.items()}
    return {**arguments, **file_names}


class Preparation:
    """Checks that this machine can give a function what it needs."""

    def __init__(self, settings: Settings, database_file: Path | None):
        self._settings = settings
        self._private_folders = [settings.home]
        if database_file:
            self._private_folders.append(database_file.parent)

    def check_drafts_can_run(self) -> None:
        """Raise Unconfined if the kernel cannot confine unapproved code, unless the operator allows that."""
        problem = policy.confinement().problem
        if problem and not self._settings.allow_unconfined:
            raise Unconfined(
                f"Unapproved code cannot be confined here: {problem}. To run it with your own rights "
                "anyway, set FUNCTIONZ_ALLOW_UNCONFINED=1."
            )

    def granted_folders(self, granted: dict[str, Access]) -> tuple[tuple[str, bool], ...]:
        """Return each folder of a grant, and whether it is writable. Raises for one that may not be granted."""
        return folders.granted(granted, self._private_folders)

    def prepare(self, run: Run) -> tuple[Program, Inputs]:
        """Return the program and the inputs for a run's worker.

        Raises if the arguments do not fit, or if a dependency, an import or a secret is missing.
        """
        runnable = run.runnable
        files = dict(run.call.files.values())
        given = arguments_with_file_names(run.call) if files else run.call.arguments
        arguments = runnable.validator.check(given)
        runnable.check_complete()

        program = runnable.program
        grants = runnable.node.definition.grants
        if not run.mode.has_grants:
            placeholders = {name: placeholder_for(name) for name in grants.secrets}
            return program, Inputs(arguments, placeholders, files, headers=run.call.headers)

        vault = run.catalog.vault
        if runnable.first_with_grants_or_risk:
            # A dependency's missing secret refuses the call now, and not halfway through it.
            for node in runnable.closure:
                vault.values_for(node.label, node.definition.grants.secrets)
        if grants.files:
            program = replace(program, folders=self.granted_folders(grants.files))
        if grants.network:
            program = replace(program, certificates=self._certificates())
        secrets = vault.values_for(runnable.node.label, grants.secrets)
        return program, Inputs(arguments, secrets, files, headers=run.call.headers)

    def _certificates(self) -> str | None:
        bundle = policy.trusted_certificates(self._settings.ca_bundle)
        if bundle and not Path(bundle).is_file():
            raise GrantRefused(f"The CA bundle {bundle} is not a file. Check FUNCTIONZ_CA_BUNDLE.")
        return bundle
