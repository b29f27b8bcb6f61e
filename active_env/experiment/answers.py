"""The answers that stand in an experiment, and how to take back each change to them."""

from typing import Generic, TypeVar

Answer = tuple[int, float | None]  # a source, and its reading or None for a skip
Kept = TypeVar("Kept")


class Answers(Generic[Kept]):
    def __init__(self) -> None:
        self.standing: list[Kept] = []
        self._replaced: list[tuple[int, Kept] | None] = []  # by each change; None for an addition

    def put(self, answer: Kept, number: int | None = None) -> None:
        """Add an answer, or correct the one with this number, counted from 1."""
        if number is None:
            self._replaced.append(None)
            self.standing.append(answer)
        else:
            self._replaced.append((number - 1, self.standing[number - 1]))
            self.standing[number - 1] = answer

    def require_change(self) -> None:
        if not self._replaced:
            raise ValueError("there is no reading to undo")

    def undo(self) -> Kept:
        """Take back the last change, and return the answer that it had put."""
        self.require_change()
        if (replaced := self._replaced.pop()) is None:
            return self.standing.pop()
        place, earlier = replaced
        taken_back, self.standing[place] = self.standing[place], earlier
        return taken_back
