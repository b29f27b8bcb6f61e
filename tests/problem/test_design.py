import pickle

import numpy as np
import pytest
from scipy import special, stats

import active_env as ae


def pool(theta, x):
    return 1 - (1 - theta) ** x


def test_a_design_is_the_sources_that_one_would_write_out():
    sizes, prior = [1, 2, 4, 8], stats.beta(1, 9)
    design = ae.Source(stats.bernoulli, p=pool, design=sizes, price=lambda x: 1 + x / 8)
    listed = [
        ae.Source(stats.bernoulli, p=lambda t, x=x: pool(t, x), price=1 + x / 8) for x in sizes
    ]
    short, long = (ae.Problem(prior, s, c=2e3, budget=12) for s in ([design], listed))
    assert short.source_names == ("x=1", "x=2", "x=4", "x=8")
    assert [source.x for source in short.sources] == sizes
    assert short.fingerprint == long.fingerprint == pickle.loads(pickle.dumps(short)).fingerprint
    one, other = (
        ae.evaluate(p, ae.agents.Myopic(), episodes=50, regret=False) for p in (short, long)
    )
    assert np.array_equal(one["Myopic"].total_cost, other["Myopic"].total_cost)


def test_vectors_give_the_exact_posterior_of_a_regression():
    points = np.array([[1, -1.0], [1, 0.5], [1, 2.0]])
    source = ae.Source(
        stats.norm, loc=lambda t, x: x @ t, scale=lambda t, x: 2 + x[1], design=points
    )
    points[:] = 0
    problem = ae.Problem([stats.norm()] * 2, source, c=10)
    assert all(likelihood.linear for likelihood in problem.likelihoods)
    run = ae.Experiment(problem)
    run.tell("x=(1, -1)", 0.3)
    run.tell("x=(1, 2)", 2.0)
    rows = np.array([[1, -1], [1 / 4, 2 / 4]])
    assert run.estimate == pytest.approx(
        np.linalg.solve(np.eye(2) + rows.T @ rows, rows.T @ [0.3, 0.5])
    )


def test_whole_numbers_index_theta_and_each_x_has_its_own_options():
    arms = ae.Source(
        stats.norm, loc=lambda t, x: t[x], design=range(2), name="arm", once=[True, False]
    )
    duel = ae.Source(
        stats.bernoulli,
        p=lambda t, x: special.expit(t[x[0]] - t[x[1]]),
        design=[(0, 1), (1, 0)],
        name=["ab", "ba"],
        price=np.array([2, 3]),
    )
    problem = ae.Problem([stats.norm()] * 2, [arms, duel, arms], c=10)
    assert problem.source_names == ("arm=0", "arm=1", "ab", "ba", "arm=0 #2", "arm=1 #2")
    assert problem.price_table.tolist() == [[1, 1, 2, 3, 1, 1]]
    assert problem.once.tolist() == [True, False, False, False, True, False]
    assert problem.likelihoods[3].parameters(np.array([[0.0], [1]]))[1] == special.expit(1)


def test_designs_that_agree_at_the_probes_have_their_own_cache_keys():
    def line(theta, x):
        return 0.5 + 0.4 * (abs(theta - x) < 1e-9)

    sources = (ae.Source(stats.bernoulli, p=line, design=[x]) for x in (0.1, 0.2))
    assert len({ae.Problem(stats.norm(), source, c=1).cache_key for source in sources}) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *[({"design": bad}, "list of one") for bad in ([], 3, [1, np.nan], [[1], [1, 2]], "ab")],
        ({"p": lambda theta: theta}, "p must be a function of theta and x"),
        ({"price": [1, 2, 3]}, "price has 3 values for a design of 2"),
        ({"price": lambda x: x - 1}, "price of x=1 must be positive"),
        ({"design": [1, -2]}, r"source 1 \('x=-2'\) is no valid bernoulli"),
        ({"design": range(5001)}, "5,000 sources"),
    ],
)
def test_a_wrong_design_is_refused_with_the_cause(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        source = ae.Source(stats.bernoulli, **{"p": pool, "design": [1, 2], **options})
        ae.Problem(stats.uniform(), source, c=1)
