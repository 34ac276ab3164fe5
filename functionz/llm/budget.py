"""What one request, or one execution, may spend on a model. It is checked before each call."""

from functionz.errors import BudgetExceeded
from functionz.settings import Settings


def spent(what: str, amount: float, setting: str | None) -> BudgetExceeded:
    source = f" (FUNCTIONZ_REQUEST_{setting})" if setting else ""
    return BudgetExceeded(f"The budget of {amount:g} {what} is used up{source}.")


class Budget:
    def __init__(self, settings: Settings, calls: int = 0, tokens: int = 0, cost: float | None = 0.0):
        self._settings = settings
        self.calls = calls
        self.tokens = tokens
        self.cost = cost
        """None once any reply's price was unknown."""
        self._known_cost = cost or 0.0
        self.most_tokens: int | None = None
        """A lower limit than the setting's."""

    def check(self) -> None:
        settings = self._settings
        if self.calls >= settings.request_model_calls:
            raise spent("model calls", settings.request_model_calls, "MODEL_CALLS")
        if self.tokens >= settings.request_tokens:
            raise spent("tokens", settings.request_tokens, "TOKENS")
        if self.most_tokens and self.tokens >= self.most_tokens:
            raise spent("tokens", self.most_tokens, None)
        if self._known_cost > settings.request_cost:
            raise spent("US dollars", settings.request_cost, "COST")

    def add(self, tokens: int, cost: float | None) -> None:
        self.tokens += tokens
        self._known_cost += cost or 0
        self.cost = None if cost is None or self.cost is None else self._known_cost
