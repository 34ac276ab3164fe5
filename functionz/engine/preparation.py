"""Prepares what a worker is given: checked arguments, and the secrets, folders and certificates of its grants."""

from dataclasses import replace
from pathlib import Path

from functionz.definitions.advice import calls_by_name
from functionz.definitions.grants import Access
from functionz.definitions.mock_responses import placeholder_for
from functionz.engine.runnable import Placement, Runnable
from functionz.engine.runs import Run
from functionz.errors import GrantRefused, InvalidArguments, Unconfined
from functionz.sandbox import folders, packages, policy
from functionz.sandbox.answers import Inputs
from functionz.sandbox.environments import PACKAGES_FOLDER, Environments, Needs
from functionz.sandbox.program import Program
from functionz.sandbox.wasm import runs as wasm_runs
from functionz.sandbox.wasm.runs import Wasm
from functionz.settings import Settings
from functionz.values.calls import Call
from functionz.values.json_form import Json


def with_file_names(arguments: dict[str, Json], call: Call) -> dict[str, Json]:
    """Return a call's arguments, given in their JSON form, with the name of each file under its parameter."""
    if not call.files:
        return arguments
    given_twice = arguments.keys() & call.files.keys()
    if given_twice:
        raise InvalidArguments(f"{min(given_twice)} is given both as a value and as a file.")
    file_names = {parameter: name for parameter, (name, _) in call.files.items()}
    return {**arguments, **file_names}


class Preparation:
    """Checks that this machine can give a function what it needs."""

    def __init__(
        self, settings: Settings, database_file: Path | None, environments: Environments, wasm: Wasm
    ):
        self._wasm = wasm
        self.environments = environments
        self._settings = settings
        self._private_folders = [settings.home]
        if database_file:
            self._private_folders.append(database_file.parent)

    @property
    def drafts_use_wasm(self) -> bool:
        """Whether unapproved code runs on WebAssembly: the kernel cannot confine it, and it may not go unconfined."""
        if policy.confinement().problem is None or self._settings.allow_unconfined:
            return False
        return self._wasm.is_installed

    def check_drafts_can_run(self, beyond_wasm: str | None = None) -> None:
        """Raise Unconfined unless unapproved code can be confined, or the operator allows it not to be.

        `beyond_wasm` says why the code in question cannot run on WebAssembly, if that is so.
        """
        problem = policy.confinement().problem
        if problem is None or self._settings.allow_unconfined:
            return
        if not self._wasm.is_installed:
            other_way = "To confine simple drafts on WebAssembly, install functionz with its extra `wasm`."
        elif beyond_wasm:
            other_way = f"It cannot run on WebAssembly either, because {beyond_wasm}."
        else:
            return
        raise Unconfined(
            f"Unapproved code cannot be confined here: {problem}. {other_way} To run it with your own rights "
            "anyway, set FUNCTIONZ_ALLOW_UNCONFINED=1."
        )

    def confinement_of(self, runnable: Runnable) -> str:
        """Return the name of the confinement that a function gets. Raises Unconfined for a draft that can have none."""
        if runnable.approved:
            return policy.confinement().label
        if not self.drafts_use_wasm:
            self.check_drafts_can_run()
            return policy.confinement().label
        self.check_drafts_can_run(_why_beyond_wasm(runnable))
        return wasm_runs.LABEL

    def offered_modules(self) -> list[str]:
        """Return the modules beyond the standard library that a new function may import."""
        return [] if self.drafts_use_wasm else self.environments.offered_modules()

    def granted_folders(self, granted: dict[str, Access]) -> tuple[tuple[str, bool], ...]:
        """Return each folder of a grant, and whether it is writable. Raises for one that may not be granted."""
        return folders.granted(granted, self._private_folders, self.environments.root)

    def place(self, runnable: Runnable) -> Placement:
        """Return the function's program in its environment.

        Raises MissingDependency or MissingImport unless everything that the closure needs is there.
        """
        if runnable.placement:
            return runnable.placement
        runnable.check_dependencies()
        for member in runnable.closure:
            self.environments.choose(Needs.of(member.label, member.definition))
        lock = self.environments.choose(runnable.needs)
        if lock is None:
            runnable.placement = Placement(runnable.program, packages.environment(runnable.needs.modules))
        else:
            folder = self.environments.folder_of(lock.digest) / PACKAGES_FOLDER
            versions = {**packages.environment([]), **lock.packages, "lock": lock.digest}
            runnable.placement = Placement(replace(runnable.program, packages=str(folder)), versions)
        return runnable.placement

    def prepare(self, run: Run) -> tuple[Program, Inputs]:
        """Return the program and the inputs for a run's worker.

        Raises if the arguments do not fit, or if a dependency, an import or a secret is missing.
        """
        runnable = run.runnable
        call = run.call
        arguments = runnable.validator.check(with_file_names(call.arguments, call))
        inputs = Inputs(arguments, files=dict(call.files.values()), headers=call.headers)
        inputs.arguments_text = run.text_of(arguments)
        program = self.place(runnable).program
        if run.record.confinement == wasm_runs.LABEL:
            program = replace(program, in_wasm=True)
        grants = runnable.node.definition.grants
        if not run.mode.has_grants:
            inputs.secrets = {name: placeholder_for(name) for name in grants.secrets}
            return program, inputs
        if not runnable.first_with_grants_or_risk:
            return program, inputs

        vault = run.catalog.vault
        # A dependency's missing secret refuses the call now, and not halfway through it.
        for node in runnable.closure:
            vault.granted_to(node.label, node.definition.name, node.definition.grants.secrets)
        if grants.files:
            program = replace(program, folders=self.granted_folders(grants.files))
        if grants.network:
            program = replace(program, certificates=self._certificates())
        inputs.secrets = vault.granted_to(runnable.node.label, runnable.node.definition.name, grants.secrets)
        return program, inputs

    def _certificates(self) -> str | None:
        bundle = policy.trusted_certificates(self._settings.ca_bundle)
        if bundle and not Path(bundle).is_file():
            raise GrantRefused(f"The CA bundle {bundle} is not a file. Check FUNCTIONZ_CA_BUNDLE.")
        return bundle


def _why_beyond_wasm(runnable: Runnable) -> str | None:
    """Return why a function needs more than a guest on WebAssembly has, or None if it does not."""
    for member in runnable.closure:
        definition = member.definition
        modules = wasm_runs.unavailable_modules(definition.imports)
        if modules or definition.requirements:
            return f"it needs {', '.join(modules or definition.requirements)}"
        if definition.grants:
            return "it has grants"
        if member not in runnable.linked or calls_by_name(definition.source):
            return "it calls a function that runs in another process"
    return None
