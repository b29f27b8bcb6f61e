import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import active_env as ae
from active_env import agents

NAMES = ("é1", "b", "c")
GAUGES = ae.Problem(stats.norm(0, 1), [ae.LinearSource(1, 1, name=name) for name in NAMES], c=1e6)
QUIZ = ae.Problem(
    stats.uniform(0, 1),
    [ae.Source(stats.bernoulli, p=lambda theta: theta, name=name, once=True) for name in "123"],
    c=1e6,
)


@pytest.fixture
def replayed(tmp_path):
    def replay(problem, text, **options):
        (tmp_path / "readings.csv").write_bytes(text.encode())
        return ae.replay(problem, agents.Myopic(), tmp_path / "readings.csv", **options)

    return replay


@given(
    triples=st.lists(
        st.tuples(st.integers(0, 20), st.integers(0, 2), st.floats(-5, 5)), min_size=1, max_size=60
    ),
    budget=st.integers(1, 4),
)
def test_an_agent_gets_each_subjects_own_readings_in_order(triples, budget):
    def last_first(state):
        return 2 - state.mask[:, 2::-1].argmax(axis=1)

    results = ae.replay(GAUGES.replace(budget=budget), {"a": last_first}, triples)
    for place, subject in enumerate(results.subjects):
        own = sorted((row for row in triples if row[0] == subject), key=lambda row: -row[1])
        values = [value for *_, value in own]
        used = values[:budget]
        estimate, full = sum(used) / (len(used) + 1), sum(values) / (len(values) + 1)
        assert results["a"].n_samples[place] == len(used)
        assert results["a"].estimate[place] == pytest.approx(estimate)
        assert results["a"].distance[place] == pytest.approx(abs(estimate - full), abs=1e-9)


def test_more_subjects_than_a_batch_holds():
    values = np.random.default_rng(0).normal(size=9000)
    triples = [(who, who % 3, value) for who, value in enumerate(values)]
    results = ae.replay(GAUGES, agents.Myopic(), triples + triples[::2])
    expected = values * np.resize([2 / 3, 1 / 2], len(values))
    assert results["Myopic"].estimate == pytest.approx(expected)


def test_a_source_that_was_not_recorded_costs_and_teaches_nothing():
    rule = {"deaf": lambda state: np.zeros(len(state), int)}
    results = ae.replay(GAUGES.replace(budget=4), rule, [("x", 0, 3.0), ("x", 1, 9.0)])
    deaf = results["deaf"]
    assert (deaf.estimate, deaf.n_samples, deaf.wasted) == (pytest.approx([1.5]), [4], [3])
    assert "wasted" in str(results)


def test_myopic_does_not_read_on_for_a_gain_that_it_cannot_have():
    problem = ae.Problem(stats.norm(0, 1), [ae.LinearSource(1, 0.1), ae.LinearSource(1, 50)], c=10)
    assert ae.replay(problem, agents.Myopic(), [("x", 1, 0.0)])["Myopic"].n_samples == [0]


def test_model_selection_is_judged_by_the_models_probabilities():
    problem = ae.task("ModelSelection-v0", budget=3)
    triples = [("x", source, 3 * (source / 10 - 1) ** 2) for source in range(21)]
    run = ae.Experiment(problem.replace(budget=21))
    for _, source, value in triples:
        run.tell(source, value)
    results = ae.replay(problem, agents.Random(1e-9), triples)
    chances = list(run.model_probability.values())
    assert results.all_data.estimate[0] == pytest.approx(chances)
    assert results["Random"].distance == pytest.approx(
        abs(results["Random"].estimate[0, 0] - chances[0])
    )


@pytest.mark.parametrize(
    "text",
    [
        "subject,source,value\nZoë,é1,1.5\nZoë,c,-0.25\nAl,b,1.125\nAl,c,NA\nNobody,b,\n",
        "\ufeffMay 2024;;\r\n;;\r\nREADING;Sensor;Person ID\r\n1,5;É1;Zoë\r\n−0,25;c;Zoe\u0308\r\n"
        "\r\n1,125;b;Al\r\n;;\r\n",
        '"","person","item","value"\n"1","Zoë","é1",1.5\n"2","Zoë","c",-0.25\n"3","Al","b",1.125',
        "who,é1,b,c,remark\nZoë,1.5,,-0.25,fine\nAl,NA,1.125,n/a,",
        "C\tB\té1\t\n-0,25\t\t1,5\tZoë\n\t1,125\t\tAl",
    ],
)
def test_both_layouts_as_people_save_them(replayed, text):
    results = replayed(GAUGES, text)
    assert results.subjects == ("Zoë", "Al")
    assert results.all_data.estimate == pytest.approx([1.25 / 3, 1.125 / 2])
    assert results["Myopic"].n_samples.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("person,item,correct\n2,1,TRUE\n2,3.0,true\n1,2.00E+00,no", {}),
        ("id,1,2,3,age\n2,1,,1,31\n1,,0,,45", {}),
        ("1,2,3\n1,,1\n,0,", {}),
        ("id,1,2,3,sex\n2,1,,1,0\n1,,0,,1", {"ignore": "sex"}),
        ("wer;was;gelöst\n2;1;1\n2;3;1\n1;2;0", {"columns": ("wer", "was", "gelöst")}),
    ],
)
def test_items_that_have_numbers_for_names(replayed, text, options):
    assert replayed(QUIZ, text, **options).all_data.estimate == pytest.approx(
        [3 / 4, 1 / 3], abs=1e-4
    )


@pytest.mark.parametrize(
    ("problem", "text", "message"),
    [
        (QUIZ, "person,item,correct\nx,1,1\n\nx,2,2", "row 4: .*cannot give the reading 2"),
        (QUIZ, "person,1,2\nx,1,0\ny,-1,0", "row 3: .*cannot give the reading -1"),
        (QUIZ, "person,item,correct\nx,0,1", "row 2: unknown source '0'"),
        (QUIZ, "person,1,2,4\nx,1,0,1", "row 1: unknown source '4'"),
        (QUIZ, "person,item,correct\nx,1,1\nx,1,0", "row 3: 'x' has a second reading"),
        (QUIZ, "person,item,correct\nx,1,1\n,2,0", "row 3: the subject is missing"),
        (QUIZ, "person,item,correct\nNA,1,1\nNA,2,0", "row 2: the subject is missing"),
        (QUIZ, "person,item,response,correct\nx,1,1,0", "could be 'response' or 'correct'"),
        (QUIZ, "person,item,correct\nAl,1,1\nAL,2,0", "row 3: 'AL' and 'Al' may be one subject"),
        (QUIZ, "wer,item,correct\nx,1,1", "no column is plainly the subject"),
        (QUIZ, "wer;was;gelöst\n2;1;1\n2;3;1\n1;2;0", "name the columns"),
        (QUIZ, "person,item,correct\nx,1,NA", "no reading to replay"),
        (GAUGES, 'person,b\nx,"1,234"', "'1,234' is ambiguous"),
        (GAUGES, "person;b\nx;1.234\ny;0,5", "'1.234' is ambiguous"),
        (QUIZ, "person,person_id,item,correct\nx,1,1,1\nx,2,2,1", "the subject could be"),
        (GAUGES, "person,b,é1x\nx,1,2\ny,1,?", "unknown source 'é1x'"),
        (GAUGES, "b,é1x\n1,2\n1,3", "unknown source 'é1x'"),  # and no column of names
        (GAUGES, "person,b\nx,inf", "row 2: 'inf' is not a number"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_row(replayed, problem, text, message):
    with pytest.raises(ValueError, match=message):
        replayed(problem, text)


@pytest.mark.parametrize(
    ("text", "subjects", "empty"),
    [
        ("b,c\n1,1\n,\n-2,-2\n", ("1", "3"), ("2",)),
        ("Title;\n;\nb;c\n;\n1;1\n-2;-2\n;\n", ("2", "3"), ("1",)),
        ("b,c\n\n1,1\n\n-2,-2\n\n", ("1", "2"), ()),
        ('b\n1\n""\n\n-2', ("1", "4"), ("2", "3")),
    ],
)
def test_a_subject_without_a_name_or_a_reading_keeps_its_number(tmp_path, text, subjects, empty):
    (tmp_path / "readings.csv").write_text(text)
    scores = ae.score(GAUGES, tmp_path / "readings.csv")
    assert (scores.subjects, scores.without_readings) == (subjects, empty)
    assert scores.estimate == pytest.approx([1, -2] * scores.n_samples / (scores.n_samples + 1))


@pytest.mark.parametrize("subject", [None, np.nan])
def test_readings_without_a_subject_are_not_pooled_into_one(subject):
    with pytest.raises(ValueError, match="row 1 of the readings: the subject is missing"):
        ae.score(GAUGES, [("x", 0, 1.0), (subject, 0, 1.0)])


def test_a_number_that_could_be_a_name_or_an_index_is_refused():
    with pytest.raises(ValueError, match=r"row 1 .*both a source's name and an index"):
        ae.replay(QUIZ, agents.Myopic(), [("x", "1", 1), ("x", 2, 1)])


def test_names_stay_text_in_the_csv_and_on_a_terminal(tmp_path):
    names = ["=cmd()", "+1", "-1", "@x", " =1", "<script>x</script>", "a;=1"]
    triples = [(name, 0, -1.0) for name in names]
    results = ae.replay(GAUGES, {"=[red]\x1b[2J": agents.Myopic()}, triples)
    results.to_csv(tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["subject"] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    assert (rows[0]["agent"][:2], float(rows[0]["agent_estimate"])) == ("'=", pytest.approx(-0.5))
    assert "=[red] [2J" in str(results)


def test_real_people_get_their_published_abilities_and_adaptive_tests_are_shorter(data):
    problem = ae.task("AdaptiveTest", bank=data / "mars_items.csv", beta=0.25)
    rivals = [agents.CAE(), agents.Myopic(), agents.Random()]
    results = ae.replay(problem, rivals, data / "mars_responses.csv")
    person, mean, sd = np.loadtxt(data / "mars_abilities.csv", delimiter=",", skiprows=1).T
    assert list(map(float, results.subjects)) == person.tolist()
    assert results.all_data.estimate == pytest.approx(mean, abs=0.02)
    assert results.all_data.posterior_cost**0.5 == pytest.approx(sd, abs=0.035)
    for name in ("CAE", "Myopic"):
        assert stats.ttest_rel(results[name].n_samples, results["Random"].n_samples).statistic < -4
        assert not results[name].wasted.any()
