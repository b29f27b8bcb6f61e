"""Adaptive quadrature for a θ of one or two parts.

Each part's support is mapped to [0, 1] (`axis`). An episode covers that line or square with tiles,
each carrying a Gauss–Lobatto rule (`rule`), and halves a tile whenever its posterior is not
resolved there (`update`). No region is ever dropped, so mass can come back to it. Episodes share
the values of the user's functions on each tile (`tiles`), which keeps Python out of most steps.
"""

from active_env.beliefs.quadrature.belief import QuadratureBelief

__all__ = ["QuadratureBelief"]
