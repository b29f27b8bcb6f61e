"""Whether any candidate fits: a test that stays valid under any picks and any stop.

A catch-all, the candidates' pooled prior plus a Gaussian process, predicts each reading too. If
candidate m is true, the catch-all's evidence over m's is a martingale with mean 1, so by Ville's
inequality it ever reaches 1/α with a chance of at most α. Dividing by the best candidate's
evidence instead can only lower it.
"""

import itertools

import numpy as np

from active_env._compiled import Ref, kernel
from active_env.arrays import Floats, Ints
from active_env.beliefs.ledger import Ledger
from active_env.selection.candidates import GaussianProcess
from active_env.selection.curves import GaussianCurves
from active_env.selection.fields import Fields, bytes_per_row, forget, learn, new_fields
from active_env.selection.problem import ModelSelection

# The departures that it looks for: SDs in units of the noise, lengths in units of the extent.
_SIZES, _LENGTHS = (1, 4, 30), (0.3, 0.06)
_MEMORY = 2**30  # past this, rows share places and are replayed from their first reading


def _catch_all(problem: ModelSelection) -> list[GaussianCurves]:
    extent, parts = np.sqrt(problem.squared_distances[1:].max()) or 1.0, []
    for size, length in itertools.product(_SIZES, _LENGTHS):
        process = GaussianProcess(sd=size, length=length * extent, kernel="matern52")
        departure = process.place(problem.locations, "the catch-all").root * problem.noise
        root = np.linalg.qr(np.vstack([problem.prior.root, departure]), mode="r")
        parts.append(GaussianCurves(problem.prior.mean, np.asarray(root), is_parametric=False))
    return parts


@kernel
def _catch_up(
    fields: Fields, ledger: Ledger, held: Ints, rows: Ints, tags: Ints, evidence: Floats
) -> None:
    """`held` gives the tag of the episode in each place, and how many readings it has taken in."""
    for index in range(len(rows)):
        row, place = rows[index], rows[index] % len(held)
        is_new = held[place, 0] != tags[index]
        for part in range(evidence.shape[1]):
            if is_new:
                forget(fields, place, part)
            for time in range(0 if is_new else held[place, 1], ledger.n_samples[row]):
                learn(
                    fields, place, part, int(ledger.sources[time, row]), ledger.readings[time, row]
                )
            evidence[index, part] = fields.log_evidence[place, part]
        held[place, 0], held[place, 1] = tags[index], ledger.n_samples[row]


class CatchAll:
    def __init__(self, problem: ModelSelection, ledger: Ledger) -> None:
        priors = problem.as_priors(_catch_all(problem))
        places = int(np.clip(_MEMORY // bytes_per_row(priors), 1, len(ledger.episode)))
        self._arrays = Ref(new_fields(priors, places)), Ref(ledger), np.full((places, 2), -1)

    def log_evidence(self, rows: Ints, tags: Ints) -> Floats:
        """A tag names a row's episode: no other row, and no other episode of it, has the same."""
        evidence = np.empty((len(rows), len(_SIZES) * len(_LENGTHS)))
        _catch_up(*self._arrays, rows, tags, evidence)  # type: ignore[arg-type]
        return np.asarray(np.logaddexp.reduce(evidence, axis=1) - np.log(evidence.shape[1]))
