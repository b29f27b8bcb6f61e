"""Families: their members, and their scores."""

import pickle

import numpy as np
import pytest
from scipy import stats

import active_env as ae
from active_env import agents


def coins(rng, **options):
    """One of two values, told apart by two coins with their own slips and prices."""
    slips, first = rng.uniform(0.05, 0.3, 2), rng.uniform(0.3, 0.7)
    source = ae.Source(
        stats.bernoulli,
        p=lambda theta, k: abs(theta - slips[k]),
        design=[0, 1],
        price=rng.uniform(1, 2, 2),
    )
    options = {"c": rng.uniform(30, 60), "budget": 4, "context": [*slips, first]} | options
    return ae.Problem(
        ae.Discrete([0, 1], [first, 1 - first]), [source], aim=ae.Decision(), **options
    )


FAMILY = ae.Family(coins, name="Coins")


def optimum(member):
    """J* by plain recursion."""
    slips, prices = member.context[:2], member.price_table[0]

    def value(mass, left):
        options = [member.c * mass.min()]
        for slip, price in zip(slips, prices, strict=True) if left else ():
            chances = np.array([slip, 1 - slip])
            ahead = value(mass * chances, left - 1) + value(mass * chances[::-1], left - 1)
            options.append(price * mass.sum() + ahead)
        return min(options)

    return value(member.prior.chances, 4)


def test_a_member_is_always_the_same_and_the_splits_differ():
    again = pickle.loads(pickle.dumps(FAMILY))
    assert (
        again.fingerprint == FAMILY.fingerprint == FAMILY.replace(members=3, name="X").fingerprint
    )
    assert again.member(7, split="test").fingerprint == FAMILY.member(7, "test").fingerprint
    members = [FAMILY.member(k, split) for k in range(20) for split in ("train", "test")]
    assert len({member.fingerprint for member in members}) == 40
    cheap = FAMILY.replace(c=5)
    assert (cheap.member(3).c, cheap.c) == (5, 5)
    assert cheap.fingerprint != FAMILY.fingerprint
    assert FAMILY.member(3).replace(c=5).family is cheap


def test_regret_is_against_each_members_own_optimum():
    players = {"Optimal": agents.Optimal(), "Random": agents.Random(0.1)}
    results = ae.evaluate(FAMILY, players, 20_002, members=4)
    optima = np.resize([optimum(FAMILY.member(k, "test")) for k in range(4)], 20_002)
    assert results.solution.value == pytest.approx(optima.mean())
    assert not results["Optimal"].regret.any()
    for member in range(4):
        own = slice(member, None, 4)
        noise = (results["Random"].total_cost - results["Random"].regret - optima)[own]
        assert stats.ttest_1samp(noise, 0).pvalue > 1e-3
    assert "Coins (budget=4; 4 test members), 20,002 episodes" in str(results)


def test_an_episode_is_its_members_whatever_the_batches_and_the_total():
    results = ae.evaluate(FAMILY, agents.Myopic(), 50, members=3, history=True)["Myopic"]
    alone = ae.evaluate(FAMILY.member(1, "test"), agents.Myopic(), 50, history=True)["Myopic"]
    assert results.history[1::3].tolist() == alone.history[1::3].tolist()
    fewer = ae.evaluate(FAMILY, agents.Myopic(), 20, members=3, batch_size=2)["Myopic"]
    assert np.array_equal(fewer.total_cost, results.total_cost[:20])


def test_the_first_hundred_test_members_are_scored_and_tuning_sees_none():
    seen = []

    def spy(state):
        seen.append(state.problem.place)
        return np.ones((len(state), 2))

    agent = agents.Scripted(spy, agents.stops.cost_below()).prepare(FAMILY)
    assert {split for split, _ in seen} == {"train"}
    seen.clear()
    ae.evaluate(FAMILY, agent, 150, regret=False)
    assert set(seen) == {("test", index) for index in range(100)}
    assert agent.setting(FAMILY.member(5, "test")) == agent.setting(FAMILY)


def test_diagnose_curves_and_the_benchmark_take_a_family():
    few = FAMILY.replace(members=3)
    results = ae.evaluate(few, [agents.Myopic(), agents.Optimal()], 90)
    diagnosis = ae.diagnose(few, agents.Myopic(), agents.Optimal(), 90)
    gaps = results["Myopic"].total_cost - results["Optimal"].total_cost
    assert np.array_equal(diagnosis.difference, gaps)
    assert "θ 1" in str(diagnosis)
    curve = ae.LearningCurve(FAMILY, 200)
    assert curve.record(agents.Optimal(), 1).regret == 0 < curve.record(agents.Random(), 2).regret
    (record,) = ae.benchmark(tasks=few, episodes=90).to_dict()["tasks"]
    assert record["optimum"]["value"] == results.solution.value


def test_a_target_and_a_truth_go_member_by_member():
    targets = ae.Family(lambda rng: coins(rng, c=None, beta=rng.uniform(0.02, 0.2)))
    results = ae.evaluate(targets, agents.Myopic(), 300, members=3, regret=False)
    betas = np.resize([targets.member(k, "test").beta for k in range(3)], 300)
    missed = results["Myopic"].posterior_cost > betas
    assert (results["Myopic"].n_samples[missed] == 4).all()
    assert results.summary()["Myopic"]["target_missed"].mean == missed.mean() > 0
    own, true = (ae.evaluate(FAMILY, agents.Myopic(), 30, truth=t) for t in (None, FAMILY))
    assert np.array_equal(own["Myopic"].total_cost, true["Myopic"].total_cost)


def test_raw_readings_come_after_the_context():
    def check(state):
        assert state.observation[0, :3] == pytest.approx(state.problem.shown_context, abs=1e-6)
        assert state.observation.shape[1] == 3 + 5
        return np.zeros(len(state), int)

    players = {"check": check, "Optimal": agents.Optimal()}
    results = ae.evaluate(FAMILY.replace(observation="raw"), players, 6, members=3)
    assert results["check"].n_samples.tolist() == [4] * 6


@pytest.mark.parametrize("use", [ae.solve, ae.Experiment])
def test_what_needs_one_problem_refuses_a_family(use):
    with pytest.raises(ValueError, match=r"Coins is a family of many.*family\.member"):
        use(FAMILY)
    assert use(FAMILY.member(0, "test")).problem.place == ("test", 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: coins(np.random.default_rng()), "draw all that varies from its argument"),
        (lambda rng: 3, "must return a Problem"),
        (lambda rng: coins(rng, budget=rng.integers(1, 9)), "have one budget, but"),
        (lambda rng: coins(rng, context=range(rng.integers(9))), "one length of context"),
        (lambda rng: coins(rng, context=[np.nan]), "finite numbers"),
        (lambda rng: ae.task("Ramsey", times=range(1, rng.integers(2, 9))), "number of actions"),
    ],
)
def test_a_wrong_family_is_refused_with_the_cause(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ae.evaluate(ae.Family(make), agents.Myopic(), 20, regret=False)


def test_the_options_of_a_family_are_checked():
    with pytest.raises(ValueError, match="unknown split 'tests'"):
        FAMILY.member(0, "tests")
    with pytest.raises(ValueError, match="members must be a whole number"):
        FAMILY.replace(members=0)
    with pytest.raises(TypeError, match="unknown option 'members'"):
        ae.evaluate("Ramsey", agents.Myopic(), members=3)


@pytest.mark.parametrize(("name", "members"), [("RepairFamily", 10)])
def test_the_shipped_policy_beats_the_tuned_rule_on_test_members(name, members):
    players = {"PPO": agents.pretrained(name), "Greedy": agents.Greedy()}
    results = ae.evaluate(name, players, 2000, members=members, regret=True)
    assert results.ranking[0] == "PPO"
    assert "--members" not in players["PPO"].training["command"]
