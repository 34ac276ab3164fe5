"""Decides which functions may be granted a secret that an admin has limited to some names."""

from fnmatch import fnmatchcase

from functionz.definitions.definition import Definition
from functionz.errors import GrantRefused
from functionz.store import secrets
from functionz.store.database import Connection


class SecretLimits:
    """The name patterns of every limited secret, as of one moment."""

    def __init__(self, connection: Connection):
        self._patterns = secrets.allowed_patterns(connection)

    def allows(self, secret: str, function: str) -> bool:
        """Whether the function with this name may be granted the secret."""
        patterns = self._patterns.get(secret)
        return not patterns or any(fnmatchcase(function, pattern) for pattern in patterns)

    def check(self, label: str, function: str, names: list[str]) -> None:
        """Raise GrantRefused unless a function may have all these secrets. The message calls it `label`."""
        for name in names:
            if not self.allows(name, function):
                raise _refusal(label, name)

    def check_definition(self, definition: Definition) -> None:
        """Raise GrantRefused unless a function may have the secrets of its grants and of its webhook."""
        names = list(definition.grants.secrets)
        if definition.webhook:
            names.append(definition.webhook.secret)
        self.check(definition.name, definition.name, names)

    def check_namespace(self, namespace: str, secret: str) -> None:
        """Raise GrantRefused if no function in a namespace could have the secret."""
        if self.allows(secret, f"{namespace}."):
            return
        namespace_patterns = [pattern.split(".")[0] for pattern in self._patterns[secret] if "." in pattern]
        if not any(fnmatchcase(namespace, pattern) for pattern in namespace_patterns):
            raise _refusal(f"The server {namespace}", secret)


def _refusal(label: str, secret: str) -> GrantRefused:
    # The patterns are left out, because they name functions that the reader may have no right to see.
    return GrantRefused(f"{label} needs the secret {secret}, which an admin has limited to other functions.")
