"""Time BlackJAX's tempered SMC on the psychometric problem of posteriors.py, on one core.

It needs `pip install blackjax`, but not active-env, and prints the microseconds for one reading.
Each reading is one compiled call, in single precision, which also gives the mean and covariance.
The 4,096 particles move only when fewer than half of them count, by three draws from a fitted
normal. So it is tuned for this problem, and it simulates and observes nothing.
"""

import os

from timing import rates

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import stats

PARTICLES, SWEEPS, EPISODES, BUDGET = 4096, 3, 32, 60
LEVELS = jnp.linspace(-3, 3, 13)


def chance(free, level):
    """`free` is the threshold, the log of the slope and the log-odds of a lapse."""
    lapse = jax.nn.sigmoid(free[2])
    return lapse / 2 + (1 - lapse) * jax.nn.sigmoid(jnp.exp(free[1]) * (level - free[0]))


def log_posterior(free, counts):
    lapse = 2 * jax.nn.log_sigmoid(free[2]) + 30 * jax.nn.log_sigmoid(-free[2])
    prior = stats.norm.logpdf(free[0]) + stats.norm.logpdf(free[1], np.log(2), 0.4) + lapse
    yes = chance(free, LEVELS)
    return prior + counts[0] @ jnp.log1p(-yes) + counts[1] @ jnp.log(yes)


def moments(values, weights):
    offsets = values - (mean := weights @ values)
    return mean, (offsets.T * weights) @ offsets


@jax.jit
def step(key, free, weights, counts, source, answer):
    def latest(one):
        yes = chance(one, LEVELS[source])
        return jnp.log(jnp.where(answer, yes, 1 - yes))

    def reweigh():
        mass = weights * jnp.exp(jax.vmap(latest)(free))
        return free, mass / mass.sum()

    def move():
        mean, covariance = moments(free, weights)
        root = 1.05 * jnp.linalg.cholesky(covariance)
        whiten = jnp.linalg.inv(root)

        def sweep(key, state, log_density):
            return blackjax.irmh.build_kernel()(
                key,
                state,
                log_density,
                lambda key: mean + root @ jax.random.normal(key, (3,)),
                lambda _, to: -0.5 * ((whiten @ (to.position - mean)) ** 2).sum(),
            )

        smc = blackjax.tempered_smc(
            lambda one: log_posterior(one, counts),
            latest,
            sweep,
            blackjax.irmh.init,
            {},
            blackjax.smc.resampling.systematic,
            num_mcmc_steps=SWEEPS,
        )
        state = smc.init(free)._replace(weights=weights)
        state, _ = smc.step(jax.random.fold_in(key, counts.sum().astype(int)), state, 1.0)
        return state.particles, state.weights

    free, weights = jax.lax.cond(weights @ weights > 2 / PARTICLES, move, reweigh)
    theta = jnp.stack([free[:, 0], jnp.exp(free[:, 1]), jax.nn.sigmoid(free[:, 2])], axis=1)
    return free, weights, counts.at[answer, source].add(1), moments(theta, weights)


def prior_draws(rng, count):
    lapse = rng.beta(2, 30, count)
    parts = rng.normal(size=count), rng.normal(np.log(2), 0.4, count), np.log(lapse / (1 - lapse))
    return np.array(parts, np.float32)


def main():
    rng = np.random.default_rng(0)
    sources = rng.integers(len(LEVELS), size=(BUDGET, EPISODES))
    chances = np.asarray(chance(prior_draws(rng, EPISODES), LEVELS[sources]))
    answers = (rng.random(sources.shape) < chances).astype(int)
    start = jnp.array(prior_draws(rng, PARTICLES).T), jnp.full(PARTICLES, 1 / PARTICLES, "float32")

    def episodes():
        for episode, readings in enumerate(np.stack([sources, answers]).T.tolist()):
            key, state = jax.random.key(episode), (*start, jnp.zeros((2, len(LEVELS))))
            for reading in readings:
                *state, found = step(key, *state, *reading)
                jax.block_until_ready(found)
        return sources.size

    print(1e6 / rates(episodes, rounds=1)[0])


if __name__ == "__main__":
    main()
