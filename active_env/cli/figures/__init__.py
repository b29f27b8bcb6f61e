"""What `active-env reproduce` draws, one file for each part of a paper.

Each has `reproduce(episodes, seed)`, which yields `Reproduced` figures.
"""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reproduced(NamedTuple):
    name: str  # of the picture's file, without its suffix
    title: str
    figure: "Figure"
    rows: list[dict[str, float | str]]  # the figure's numbers, as a table
