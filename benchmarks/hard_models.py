"""Check the posteriors of hard models against answers that are worked out without the library.

    python benchmarks/hard_models.py [--episodes 100] [--seed 0] [MODEL ...]

Each episode draws θ from the prior and reads every source once, in an order of its own.

wrong peak   episodes where a part's mean is more than one true SD off
in 10%       the share of all parts' variances within 10% of the truth
worst        the variance ratio farthest from 1
mean         the largest error of a mean, in true SDs
reference    the reference's own largest error, from a second run on a coarser grid
ranks        simulation-based calibration: the p-value that θ's ranks in its posterior are uniform
"""

import argparse
import itertools
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy import special, stats

import active_env as ae

RANK_BINS = 10
GRID_CHUNK = 8192
# By the number of parts, from docs/problems.md: a mean's error in SDs, and a variance's.
TIGHT_BOUNDS = {1: (0.01, 0.01), 2: (0.01, 0.05)}


class Model(NamedTuple):
    priors: list
    sources: list
    # From n×K readings and a grid's relative fineness to the n×m posterior means and variances.
    exact: Callable

    def problem(self):
        prior = self.priors if len(self.priors) > 1 else self.priors[0]
        return ae.Problem(prior, self.sources, c=1, budget=len(self.sources))


def grid(priors, points):
    """Midpoints of equal cells over all but 10⁻¹⁰ of these priors, and the log prior there."""
    axes = []
    for prior in priors:
        edges = np.linspace(prior.ppf(1e-10), prior.isf(1e-10), int(points) + 1)
        axes.append((edges[1:] + edges[:-1]) / 2)
    nodes = np.reshape(np.meshgrid(*axes, indexing="ij"), (len(priors), -1))
    return nodes, sum(prior.logpdf(x) for prior, x in zip(priors, nodes, strict=True))


def mixture_moments(components):
    """Moments of a mixture, given in chunks of n×P log weights, m×n×P means and variances."""
    masses, means, variances = [], [], []
    for logs, mean, variance in components:
        top = logs.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(logs - top, -200))
        mass = weights.sum(axis=1, keepdims=True)
        centre = (weights * mean).sum(axis=2, keepdims=True) / mass
        masses.append(top + np.log(mass))
        means.append(centre)
        variances.append((weights * ((mean - centre) ** 2 + variance)).sum(2, keepdims=True) / mass)
    if len(masses) == 1:
        return means[0][..., 0].T, variances[0][..., 0].T
    return mixture_moments([[np.concatenate(x, axis=-1) for x in (masses, means, variances)]])


def on_grid(priors, points, given):
    """A reference that sums `given(readings, nodes)`, the mixture's components, over a grid."""

    def exact(readings, fineness):
        nodes, log_prior = grid(priors, points * fineness)

        def components():
            for at in range(0, len(log_prior), GRID_CHUNK):
                logs, means, variances = given(readings, nodes[:, at : at + GRID_CHUNK])
                yield logs + log_prior[at : at + GRID_CHUNK], means, variances

        return mixture_moments(components())

    return exact


def counted(priors, rate, designs, points):
    """Poisson counts of `rate(theta, x)`, with all of θ on a grid."""

    def given(readings, nodes):
        rates = np.array([rate(nodes.squeeze(), x) for x in designs])
        return readings @ np.log(rates) - rates.sum(axis=0), nodes[:, None], 0

    sources = [ae.Source(stats.poisson, mu=lambda t, x=x: rate(t, x)) for x in designs]
    return Model(priors, sources, on_grid(priors, points, given))


def partly_linear(priors, linear, curve, noise, designs, points):
    """Normal readings of `curve(theta, x)`, which is linear in θ's last parts.

    Those have the normal priors `linear`, and are integrated in closed form. The first parts lie on
    a grid, and `noise` may be a function of them.
    """
    centres, sds = np.array([(prior.mean(), prior.std()) for prior in linear]).T

    def given(readings, nodes):
        def curves(coefficients):
            theta = [*nodes, *np.multiply.outer(coefficients, np.ones(nodes.shape[1]))]
            return np.array([curve(theta, x) for x in designs])

        sd = (noise(nodes) if callable(noise) else noise) * np.ones(nodes.shape[1])
        offset = curves(centres)
        basis = np.array([curves(centres + step) - offset for step in np.diag(sds)]) / sd
        covariance = np.linalg.inv(np.einsum("akp,bkp->pab", basis, basis) + np.eye(len(sds)))
        solution = np.einsum("pab,bkp->akp", covariance, basis)
        pull, shift = (
            (readings @ a - (a * offset).sum(axis=1, keepdims=True)) / sd for a in (basis, solution)
        )
        squares = (readings**2).sum(1)[:, None] - 2 * readings @ offset + (offset**2).sum(0)
        logs = ((pull * shift).sum(0) - squares / sd**2 + np.linalg.slogdet(covariance)[1]) / 2
        means = [*(node + 0 * logs for node in nodes), *(centres + sds * shift.T).T]
        variances = np.vstack([0 * nodes, (np.einsum("paa->pa", covariance) * sds**2).T])
        return logs - len(designs) * np.log(sd), np.array(means), variances[:, None]

    sources = [ae.Source(stats.norm, loc=lambda t, x=x: curve(t, x), scale=noise) for x in designs]
    return Model(priors + linear, sources, on_grid(priors, points, given))


def rotated(parts, family, curve, repeats, **fixed):
    """Standard normal θ, read along orthogonal directions, whose posteriors are independent."""
    rotation = stats.ortho_group.rvs(parts, random_state=parts)

    def given(readings, nodes):
        logs = family.logpdf(readings[..., None], loc=curve(nodes[0]), **fixed).sum(axis=1)
        return logs, nodes[:, None], 0

    def exact(readings, fineness):
        along = on_grid([stats.norm()], 4000, given)(readings.reshape(-1, repeats), fineness)
        mean, variance = np.reshape(along, (2, -1, parts))
        return mean @ rotation, variance @ rotation**2

    def source(direction):
        def loc(theta):
            return curve(sum(weight * theta[part] for part, weight in enumerate(direction)))

        return ae.Source(family, loc=loc, **fixed)

    return Model([stats.norm()] * parts, [source(d) for d in rotation.repeat(repeats, 0)], exact)


def narrow_line():
    """A spectral line a thousandth as wide as the prior, which most readings miss."""

    def rate(place, x):
        return 2 + 50 * np.exp(-(((place - x) / 0.1) ** 2) / 2)

    places = np.random.default_rng(1).uniform(0, 100, 80)
    return counted([stats.uniform(0, 100)], rate, places, 100_000)


def fringes():
    """A frequency from fringes of up to 300 periods, with too few counts to tell them apart."""

    def rate(frequency, wait):
        return 0.2 + 6 * np.sin(frequency * wait / 2) ** 2

    return counted([stats.uniform(0, 1)], rate, np.geomspace(5, 2000, 10), 200_000)


def outliers():
    """A position from three sharp readings with Cauchy noise, under a wide prior."""
    priors = [stats.laplace(0, 3)]

    def given(readings, nodes):
        return -np.log1p(((readings[..., None] - nodes[0]) / 0.05) ** 2).sum(1), nodes[:, None], 0

    sources = [ae.Source(stats.cauchy, loc=lambda place: place, scale=0.05)] * 3
    return Model(priors, sources, on_grid(priors, 100_000, given))


def bright_spot():
    """A spot in a plane, a hundredth as wide as the prior."""

    def rate(place, x):
        return 2 + 50 * np.exp(-((place[0] - x[0]) ** 2 + (place[1] - x[1]) ** 2) / 2)

    places = np.random.default_rng(2).uniform(0, 100, (60, 2))
    return counted([stats.uniform(0, 100)] * 2, rate, places, 1500)


def hyperbola():
    """Two factors, of which only the product is read: a thin ridge with two branches."""
    factor = stats.norm(0.5, 1)
    return partly_linear([factor], [factor], lambda t, x: t[0] * t[1], 0.1, range(4), 20_000)


def sinusoid():
    """A frequency and two amplitudes from 20 precise readings: hundreds of peaks."""

    def wave(theta, t):
        phase = 2 * np.pi * theta[0] * t
        return theta[1] * np.cos(phase) + theta[2] * np.sin(phase)

    times = np.sort(np.random.default_rng(0).uniform(0, 10, 20))
    return partly_linear([stats.uniform(0, 20)], [stats.norm()] * 2, wave, 0.02, times, 500_000)


def mirror_peaks():
    """A drug's rates of absorption and elimination can swap, which leaves a small second peak."""

    def log_level(theta, hour):
        absorption, elimination = np.exp(theta[0]), np.exp(theta[1])
        decay = np.minimum(absorption, elimination) * hour
        rise = np.log(hour * special.exprel(-abs(absorption - elimination) * hour))
        return theta[0] - theta[2] + rise - decay

    *rates, volume = (stats.norm(mean, 0.8) for mean in np.log([0.5, 0.2, 1]))
    hours = [0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 36]
    return partly_linear(rates, [volume], log_level, 0.1, hours, 2400)


def line_on_baseline():
    """A narrow line of unknown place and height, on an unknown baseline."""

    def level(theta, x):
        return theta[1] * np.exp(-(((theta[0] - x) / 0.3) ** 2) / 2) + theta[2]

    linear, places = [stats.norm(5, 1), stats.norm()], np.linspace(1, 99, 50)
    return partly_linear([stats.uniform(0, 100)], linear, level, 0.1, places, 100_000)


class _ThreeClusters(stats.rv_continuous):
    """An equal mixture of three unit normals."""

    def _argcheck(self, a, b, c):
        return np.isfinite(a + b + c)

    def _logpdf(self, x, a, b, c):
        logs = [-((x - centre) ** 2) / 2 for centre in (a, b, c)]
        return np.logaddexp(np.logaddexp(*logs[:2]), logs[2]) - np.log(3 * np.sqrt(2 * np.pi))

    def _pdf(self, x, a, b, c):
        return np.exp(self._logpdf(x, a, b, c))

    def _cdf(self, x, a, b, c):
        return sum(special.ndtr(x - centre) for centre in (a, b, c)) / 3

    def _ppf(self, q, a, b, c):
        low, high = (pick([a, b, c], axis=0) + special.ndtri(q) for pick in (np.min, np.max))
        for _ in range(50):
            middle = (low + high) / 2
            below = self._cdf(middle, a, b, c) < q
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return middle


def clusters():
    """Three means of a mixture, whose labels can swap. The reference sums over all labelings."""
    centres, sd, count = np.array([-1.0, 0.0, 1.0]), 5, 8
    labels = np.array(list(itertools.product(range(3), repeat=count)))
    members = (np.arange(3)[:, None, None] == labels.T).astype(float)
    precision = members.sum(axis=1, keepdims=True) + 1 / sd**2

    def exact(readings, fineness):
        pull = readings @ members + centres[:, None, None] / sd**2
        logs = (pull**2 / precision - np.log(precision)).sum(axis=0) / 2
        return mixture_moments([(logs, pull / precision, 1 / precision)])

    family = _ThreeClusters(name="three_clusters")
    source = ae.Source(family, a=lambda t: t[0], b=lambda t: t[1], c=lambda t: t[2])
    return Model([stats.norm(centre, sd) for centre in centres], [source] * count, exact)


def two_decays():
    """Two log rates and two amplitudes: swapped labels, joined by a curved ridge."""

    def level(theta, t):
        return theta[2] * np.exp(-np.exp(theta[0]) * t) + theta[3] * np.exp(-np.exp(theta[1]) * t)

    rates, amplitudes = [stats.norm(-0.3, 1), stats.norm(0.3, 1)], [stats.norm(1, 0.4)] * 2
    return partly_linear(rates, amplitudes, level, 0.02, np.geomspace(0.05, 10, 12), 1000)


def unknown_noise():
    """A parabola and the log of its noise, from six readings: a funnel with heavy tails."""

    def parabola(theta, x):
        return theta[1] + theta[2] * x + theta[3] * x**2

    priors, places = [stats.norm(-2, 1)], np.linspace(-1, 1, 6)
    return partly_linear(priors, [stats.norm()] * 3, parabola, lambda t: np.exp(t[0]), places, 2000)


def power_laws():
    """Four lognormal factors from three products of their powers. In logs all is Gaussian."""
    powers = np.array([[1, 1, 0, 0], [0, 1, -1, 0.5], [1, 0, 2, -1]])
    sd, noise = 0.6, 0.05
    covariance = np.linalg.inv(powers.T @ powers / noise**2 + np.eye(4) / sd**2)

    def exact(readings, fineness):
        logs = np.log(readings) @ powers @ covariance / noise**2
        return stats.lognorm.stats(np.sqrt(np.diag(covariance)), scale=np.exp(logs))

    def source(a, b, c, d):
        return ae.Source(
            stats.lognorm, s=noise, scale=lambda t: t[0] ** a * t[1] ** b * t[2] ** c * t[3] ** d
        )

    return Model([stats.lognorm(sd)] * 4, [source(*row) for row in powers], exact)


def banana():
    """Five parts, of which four follow the square of the first: a thin, curved ridge."""

    def bend(theta, part):
        return theta[part] - theta[0] ** 2 / part + 0.1 * theta[0]

    return partly_linear([stats.norm()], [stats.norm()] * 4, bend, 0.05, range(1, 5), 5000)


def robust_regression():
    """Five coefficients under Cauchy noise, where readings that disagree make several peaks."""
    return rotated(5, stats.cauchy, lambda along: along, repeats=2, scale=0.1)


def lost_signs():
    """Six parts from the squares of their combinations: 64 peaks of unequal mass."""
    return rotated(6, stats.norm, lambda along: (along + 0.4) ** 2, repeats=1, scale=0.2)


def funnel():
    """Neal's funnel: seven effects that share a log scale, each read once."""

    def effect(theta, part):
        return np.exp(theta[0]) * theta[part]

    return partly_linear([stats.norm(0, 1)], [stats.norm()] * 7, effect, 0.2, range(1, 8), 2000)


_MAKERS = (narrow_line, fringes, outliers, bright_spot, hyperbola, sinusoid, mirror_peaks)
_MAKERS += (line_on_baseline, clusters, two_decays, unknown_noise, power_laws, banana)
_MAKERS += (robust_regression, lost_signs, funnel)
MODELS = {make.__name__: make for make in _MAKERS}


class Played(NamedTuple):
    readings: np.ndarray  # n×K, by source
    mean: np.ndarray  # n×m
    variance: np.ndarray
    ranks: np.ndarray  # how many of the posterior's inner deciles lie below the true θ
    seconds: float  # for one step of one episode


def play(model, episodes, seed=0):
    rng = np.random.default_rng(seed)
    theta = np.column_stack([prior.rvs(episodes, random_state=rng) for prior in model.priors])
    orders = rng.permuted(np.tile(np.arange(len(model.sources)), (episodes, 1)), axis=1)
    envs = gym.make_vec(
        "ActiveEnv/Custom-v0", episodes, problem=model.problem(), observation="moments"
    )
    envs.reset(seed=seed, options={"theta": theta})
    start = time.process_time()
    for actions in orders.T:
        envs.step(actions)
    seconds = (time.process_time() - start) / orders.size
    state = envs.unwrapped.state
    readings = np.array([[reading for _, reading in sorted(pairs)] for pairs in state.history])
    ranks = (state.quantile(np.arange(1, RANK_BINS) / RANK_BINS) < theta[..., None]).sum(axis=2)
    return Played(readings, state.mean, state.sd**2, ranks, seconds)


def errors(moments, exact):
    """Each mean's error in true SDs, and each variance over the true one."""
    return np.abs(moments[0] - exact[0]) / np.sqrt(exact[1]), moments[1] / exact[1]


def is_accurate(shifts, ratios):
    if ratios.shape[1] in TIGHT_BOUNDS:
        shift, share = TIGHT_BOUNDS[ratios.shape[1]]
        return shifts.max() <= shift and np.abs(ratios - 1).max() <= share
    close = np.mean(np.abs(ratios - 1) <= 0.1)
    return shifts.max() <= 1 and close >= 0.95 and ratios.min() > 0.5 and ratios.max() < 2


def rank_p_value(ranks):
    """Pearson's test of each part's ranks, with Bonferroni's correction for the parts."""
    counts = [np.bincount(part, minlength=RANK_BINS) for part in ranks.T]
    return min(1, stats.chisquare(counts, axis=1).pvalue.min() * len(counts))


def check(name, episodes, seed):
    """Print a model's row, and say whether it meets its bounds."""
    model = MODELS[name]()
    print(f"{name:18} {len(model.priors):5}", end="", flush=True)
    try:
        play(model, 1, seed)  # compiles
        played = play(model, episodes, seed)
    except (ValueError, RuntimeError) as error:
        print(f"  FAILS: {error}")
        return False
    exact = model.exact(played.readings, 1)
    shifts, ratios = errors((played.mean, played.variance), exact)
    own_shifts, own_ratios = errors(model.exact(played.readings, 0.7), exact)
    own_error, p_value = (
        max(own_shifts.max(), abs(own_ratios - 1).max()),
        rank_p_value(played.ranks),
    )
    passes = is_accurate(shifts, ratios) and own_error < 0.005 and p_value > 0.001
    print(
        f" {(shifts > 1).any(axis=1).sum():10} {np.mean(abs(ratios - 1) <= 0.1):7.1%}"
        f" {ratios.flat[abs(np.log(ratios)).argmax()]:9.4g} {shifts.max():8.2g} {own_error:9.0e}"
        f" {p_value:6.3f} {played.seconds * 1e6:9,.0f}{'' if passes else '  FAILS'}"
    )
    return passes


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "model              parts wrong peak  in 10%     worst     mean reference  ranks   µs/step"
    )
    passed = [check(name, options.episodes, options.seed) for name in options.models or MODELS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
