"""Counts what one request, or one execution, spends on a model, and stops it at its limits."""

from functionz.errors import BudgetExceeded
from functionz.settings import Settings


def spent(what: str, amount: float, setting: str | None) -> BudgetExceeded:
    """Return the error for a budget of `amount` that is used up.

    `what` is its unit, and `setting` is the end of the name of the FUNCTIONZ_REQUEST_ variable that set it.
    """
    source = f" (FUNCTIONZ_REQUEST_{setting})" if setting else ""
    return BudgetExceeded(f"The budget of {amount:g} {what} is used up{source}.")


class Budget:
    """The model calls, tokens and dollars spent so far.

    Before each call, its user calls `check` and counts the call in `calls`. After it, `add` counts the reply.
    """

    def __init__(self, settings: Settings, calls: int = 0, tokens: int = 0, cost: float | None = 0.0):
        self._settings = settings
        self.calls = calls
        self.tokens = tokens
        self.cost = cost
        """In US dollars, or None once any reply's price was unknown."""
        self._known_cost = cost or 0.0
        self.token_limit: int | None = None
        """A lower limit on tokens than the setting's."""

    def check(self) -> None:
        """Raise BudgetExceeded unless another model call may be made."""
        settings = self._settings
        if self.calls >= settings.request_model_calls:
            raise spent("model calls", settings.request_model_calls, setting="MODEL_CALLS")
        if self.tokens >= settings.request_tokens:
            raise spent("tokens", settings.request_tokens, setting="TOKENS")
        if self.token_limit and self.tokens >= self.token_limit:
            raise spent("tokens", self.token_limit, setting=None)
        if self._known_cost > settings.request_cost:
            raise spent("US dollars", settings.request_cost, setting="COST")

    def add(self, tokens: int, cost: float | None) -> None:
        """Count a reply's tokens and its cost, which is None if the price is unknown."""
        self.tokens += tokens
        self._known_cost += cost or 0
        if cost is None:
            self.cost = None
        elif self.cost is not None:
            self.cost = self._known_cost
