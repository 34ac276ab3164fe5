"""Decides when further tries at a function are pointless."""

# Each try that gets no further than an earlier one costs a point. One that repeats a fault costs two, since the model
# is going round in a circle.
_PATIENCE = 5
_REPEAT_COST = 2


class Progress:
    """Follows the failed tries at one function."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._most_passed = -1
        self._patience_left = _PATIENCE

    @property
    def has_stalled(self) -> bool:
        """Return whether the tries have stopped getting anywhere."""
        return self._patience_left <= 0

    @property
    def has_repeated_a_fault(self) -> bool:
        """Return whether any two tries have failed in the very same way."""
        return len(set(self.faults)) < len(self.faults)

    def add_failure(self, fault: str, passed_count: int) -> None:
        """Count a try that passed so many examples before it met this fault."""
        if passed_count > self._most_passed:
            self._most_passed = passed_count
            self._patience_left = _PATIENCE
        elif fault in self.faults:
            self._patience_left -= _REPEAT_COST
        else:
            self._patience_left -= 1
        self.faults.append(fault)
