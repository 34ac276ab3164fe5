"""Counts what one request, or one execution, spends on a model, and stops it at its limits."""

from functionz.errors import BudgetExceeded
from functionz.settings import Settings

# What a large hosted model costs, on a mix of prompt and reply. Counting nothing would leave the budget without effect.
_ASSUMED_DOLLARS_PER_MILLION = 5
UNKNOWN_PRICE_NOTE = (
    f"The model's price is unknown, so budgets count ${_ASSUMED_DOLLARS_PER_MILLION} for a million tokens. "
    "State it in FUNCTIONZ_MODEL_OPTIONS, as input_cost_per_token and output_cost_per_token."
)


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
        self._counted_cost = _counted_cost(tokens, cost)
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
        if self._counted_cost > settings.request_cost:
            error = spent("US dollars", settings.request_cost, setting="COST")
            raise error if self.cost is not None else BudgetExceeded(f"{error} {UNKNOWN_PRICE_NOTE}")

    def add(self, tokens: int, cost: float | None) -> None:
        """Count a reply's tokens and its cost, which is None if the price is unknown."""
        self.tokens += tokens
        self._counted_cost += _counted_cost(tokens, cost)
        if cost is None:
            self.cost = None
        elif self.cost is not None:
            self.cost += cost


def _counted_cost(tokens: int, cost: float | None) -> float:
    if cost is None:
        return tokens * _ASSUMED_DOLLARS_PER_MILLION / 1e6
    return cost
