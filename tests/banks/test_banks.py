import csv
import io
import pickle
import unicodedata
import zipfile

import gymnasium as gym
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import active_env as ae
from active_env import agents
from active_env.banks import read_bank

THETA = np.linspace(-4, 4, 17)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "bank.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "bank.csv"

    return save


def curves(path):
    problem = ae.task("AdaptiveTest-v0", bank=path)
    return np.array([model.parameters(THETA[None])[1] for model in problem.likelihoods])


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("text", "formula", "parameters"),
    [
        ("b\n0.5", "σ(θ − b)", (1, 0.5, 0, 1)),
        ("b\n0,5", "σ(θ − b)", (1, 0.5, 0, 1)),
        ("a,b\n−2,0.5", "σ(a (θ − b))", (-2, 0.5, 0, 1)),
        ("a,b,c\n25,0.5,.2", "c + (1 − c) σ(a (θ − b))", (25, 0.5, 0.2, 1)),
        ("a,b,c,d\n2,0.5,.2,.9", "c + (d − c) σ(a (θ − b))", (2, 0.5, 0.2, 0.9)),
        ("a,b,g,u\n2,0.5,.2,.9", "g + (u − g) σ(a (θ − b))", (2, 0.5, 0.2, 0.9)),
        ("a1,d\n2,0.5", "σ(a1 θ + d)", (2, -0.25, 0, 1)),
        ("a1,d,g,u\n2,-1,.2,.9", "g + (u − g) σ(a1 θ + d)", (2, 0.5, 0.2, 0.9)),
        ("a1,b,d\n2,-0.4,0.8", "σ(a1 (θ − b))", (2, -0.4, 0, 1)),
        ("slope,intercept\n2,-1", "σ(slope θ + intercept)", (2, 0.5, 0, 1)),
        (
            "Difficulty,Slope (a),Guessing (c)\n0.5,2,20 %",
            "c + (1 − c) σ(a (θ − difficulty))",
            (2, 0.5, 0.2, 1),
        ),
        ("Item difficulty (b),b SE,c-parameter\n0.5,0.1,", "c + (1 − c) σ(θ − b)", (1, 0.5, 0, 1)),
        ("item\tb\nx\t0.5", "σ(θ − b)", (1, 0.5, 0, 1)),
        ("A,B,C,D,difficulty\n2,3,0,1,0.5", "σ(θ − difficulty)", (1, 0.5, 0, 1)),
        ("A,B,C,key,difficulty\n.2,.3,.1,C,0.5", "σ(θ − difficulty)", (1, 0.5, 0, 1)),
        (
            "Schwierigkeit;Trennschärfe\n0,5;2",
            "σ(trennscharfe (θ − schwierigkeit))",
            (2, 0.5, 0, 1),
        ),
        ("Option A,Option B,b\n2,3,0.5", "σ(θ − b)", (1, 0.5, 0, 1)),
        ('"a" "b"\n"Item 1" 2 0.5', "σ(a (θ − b))", (2, 0.5, 0, 1)),
        ("a\tb\n1\t2\t0.5", "σ(a (θ − b))", (2, 0.5, 0, 1)),
        ('"","(Intercept)","z1"\n"I1",-1,2', "σ(z1 θ + intercept)", (2, 0.5, 0, 1)),
        ("a1,d,logit(g),logit(u)\n2,-1,0,999", "g + (u − g) σ(a1 θ + d)", (2, 0.5, 0.5, 1)),
        ("b,Guessing (logit)\n0,", "guessing + (1 − guessing) σ(θ − b)", (1, 0, 0, 1)),
        (
            "INTERCEPT,SLOPE,THRESHOLD,LOADING,guessing\n-1,2,0.5,0.89,0.2",
            "guessing + (1 − guessing) σ(slope θ + intercept)",
            (2, 0.5, 0.2, 1),
        ),
        ("a,b\n0.01,-173", "σ(a (θ − b))", (0.01, -173, 0, 1)),
    ],
)
def test_each_layout_gives_its_curve_and_shows_its_formula(saved, text, formula, parameters):
    a, b, c, d = parameters
    assert curves(saved(text))[0] == pytest.approx(c + (d - c) * special.expit(a * (THETA - b)))
    shown = str(ae.task("AdaptiveTest", bank=saved(text))).partition(";")[0]
    assert shown.endswith(f"1 item, P(right) = {formula}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,d\n1,0.5", "d is ambiguous"),
        ("a,b,d\n2,-0.4,0.8", "d is ambiguous"),  # both a chance and −ab
        ("a,c\n1,0.2", "no difficulty"),
        ("a1,a2,d\n1,0.3,0", "several abilities"),
        ("a,b1,b2\n1,0.3,1", "graded answers"),
        ("a,b,c,g\n1,0,0,0", "'c' and 'g' mean the same"),
        ("a,b,c\n1,0,0.2\n\n1,0,25", "row 4: the asymptotes are 25 and 1"),
        ("b,Discrimnation\n0,2", "'Discrimnation' looks like a parameter.*head it slope"),
        ("b,Erottelu (a)\n0,2", "looks like a parameter"),
        ("b,Chance level\n0,25%", "looks like a parameter.*head it guessing"),
        ("Item ID,Difficulty (%)\nx,40", "needs a header with a column headed difficulty"),
        ("INTERCEPT,SLOPE,LOADING,ASYMPTOTE\n1,1.2,0.77,0.25", "'ASYMPTOTE'.*head it guessing;"),
        ("b,slpoe\n0,2\n1,3", "'slpoe'.*head it slope;"),
        ("b,steepness\n0,2.5\n1,-0.2\n1,1\n2,21\n0,1", "'steepness'.*head it slope;"),
        ("item,b,\nx,0,2.5", "column ''.*head it slope;"),
        ("b,\n0,2.5", "column ''.*head it slope;"),
        ("b,a (SE)\n0,1.2 (0.1)", "head it slope;"),
        ("a,b,p_guess\n1,0,0.2", "head it guessing;"),
        ("a,b,floor\n1,0,25%\n1,0,\n1,0,0", "head it guessing;"),
        ("a,b,c,uper\n1,0,0,0.95\n1,0,0,1", "head it upper;"),
        ("a,b,scaling\n1,0,1.702", "scaling constant"),
        ("a,c,b\n1.2,0.36,-0.3\n1,0.5,-0.5", "c equals the intercept"),
        ("b,t1,t2\n0,-1.1,1.1", "graded answers"),
        ("b,intercept\n1,-2", "imply a slope"),
        ("b,tau1,tau2\n0,-1,1", "'tau1'.*graded answers"),
        ("a,b,c,d,Step A\n1,0,0,1,-1.1", "graded answers"),
        ("a,b,c,d,k1,k2\n1,0,0,1,-1.1,1.1", "graded answers"),
        ("(Intercept),z1,z2\n1,2,1", "several abilities"),
        ("a,b\n1,0\n,\n1,2", "empty row below may be an item"),
        ("A,B,C,Difficulty\n1.2,0.5,0.2,3", "'B' and 'Difficulty' mean the same"),
        ('b,note\n0,"one\ntwo"\n50%,', "row 3: b is '50%'"),
        ("a,b,D\n1,0,1.7", "scaling constant"),
        ("a,b\n1,0\n1,NA", "row 3: b is 'NA'"),
        ("a,b\n1,0\n1,1e999", "row 3: b is '1e999'"),
        ("a,b\n1,0\n1", "row 3: b is empty"),
        ("a,b\n1,2,0,5", "row 2: 4 cells under a header of 2"),
        ("item,b\nx,0\nx,1", "row 3: 'x' is in row 2 too"),
        ("item,b\nx,0\nTotal,1", "row 3: 'Total' looks like a summary"),
        ('b,item\n0,"x\n1,y\n2,z', "quote that never closes"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        ("1.2,0.5\n1,2", "needs a header"),
        (b"PK\x03\x04...", "workbook"),
        pytest.param("b\n" + "0\n" * 5001, "5,001 items, over the limit", id="long"),
    ],
)
def test_a_doubtful_bank_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_bank(saved(text))


@pytest.mark.parametrize(
    "extra",
    [
        "SE=0.12",
        "s.e.=0.1",
        "se_b=0.2",
        "Std. Error=0.2",
        "N=412",
        "Year=2024",
        "Grade=3",
        "Form 1,Form 2=1,2",
        "p=0.71",
        "p-value=0.3",
        "Prop. correct=65%",
        "Infit MNSQ,OutfitZSTD=1.02,-0.4",
        "S_X2,RMSEA.S_X2=4.1,0.02",
        "rpbis=0.35",
        "Item-total correlation=0.4",
        "b_lower,b_upper=0.3,0.7",
        "CI lower=0.3",
        "Time (s)=4.5",
        "Exposure=0.2",
        "b 2023,b 2024=0.4,0.6",
        "Option 1,Option 2=0.5,1.5",
        "Topic=algebra",
    ],
)
def test_ordinary_extra_columns_are_passed_over(saved, extra):
    headings, values = extra.split("=")
    assert read_bank(saved(f"item,b,{headings}\nx,0.5,{values}")).items == (("x", 1, -0.5, 0, 1),)


@pytest.mark.parametrize(
    ("text", "prior", "message"),
    [
        ("a,b\n1,0\n1.2,-173\n1,1", None, "item '2' has a difficulty of -173"),
        ("a1,d\n1,0\n1,999\n1,1", None, "item '2' has a difficulty of -999"),
        ("a,b\n0.1,40\n0.1,60", None, "another scale, give prior="),
        ("a,b\n1,0\n1,1", stats.norm(100, 5), "far from abilities of 100 ± 5"),
    ],
)
def test_a_difficulty_far_from_every_ability_is_refused(saved, text, prior, message):
    with pytest.raises(ValueError, match=message):
        ae.task("AdaptiveTest", bank=saved(text), prior=prior)


def ods_cell(text, more=""):
    start = f'<table:table-cell office:value-type="string" {more}>'
    return f"{start}<text:p>{text}</text:p></table:table-cell>"


def saved_as_ods(tmp_path, *rows):
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "bank.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="Items">'
            f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
            + "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return tmp_path / "bank.ods"


def test_a_cell_merged_down_in_an_ods_file_counts_in_each_row(tmp_path):
    path = saved_as_ods(
        tmp_path,
        ods_cell("b") + ods_cell("c"),
        ods_cell(0) + ods_cell(0.25, 'table:number-rows-spanned="2"'),
        ods_cell(1) + "<table:covered-table-cell/>",
        ods_cell(2),
    )
    assert [item.lower for item in read_bank(path).items] == [0.25, 0.25, 0]


def test_a_formula_without_a_saved_value_is_refused_in_an_ods_file(tmp_path):
    formula = '<table:table-cell table:formula="of:=1/4"/>'
    with pytest.raises(ValueError, match="without a saved value"):
        read_bank(saved_as_ods(tmp_path, ods_cell("b") + ods_cell("c"), ods_cell(0) + formula))


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_workbook_gives_a_bank_and_readings(workbook):
    items = [[], [None, "Year 8"], [None, "No.", "Question", "Difficulty (b)", "Guessing"]]
    items += [[None, 7, "Two\nlines", 0, None], [None, 8, 12, 1.234, 0.25]]
    path = workbook(Pupils=[["pupil", 7, 8], ["Ana", True, None]], Items=items)
    problem = ae.task("AdaptiveTest", bank=path)
    assert problem.bank.items == (("7", 1, 0, 0, 1), ("8", 1, -1.234, 0.25, 1))
    assert problem.bank.texts == ("Two lines", "12")
    assert ae.score(problem, f"{path}#Pupils").estimate == pytest.approx([0.413], abs=1e-3)


def test_a_cell_merged_down_counts_in_each_row(workbook):
    book = openpyxl.load_workbook(path := workbook(Items=[["b", "c"], [0, 0.25], [1], [2]]))
    book["Items"].merge_cells("B2:B3")
    book.save(path)
    assert [item.lower for item in read_bank(path).items] == [0.25, 0.25, 0]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"One": [["b"], [0]], "Two": [["a", "b"], [1, 0]]}, r"'One' or 'Two'.*book.xlsx#One"),
        ({"One": [[], ["b", "c"], [0, "#DIV/0!"]]}, "#One, row 3: c is '#DIV/0!'"),
        ({"One": [["notes"]]}, "needs a sheet whose header"),
    ],
)
def test_a_doubtful_workbook_is_refused(workbook, sheets, message):
    with pytest.raises(ValueError, match=message):
        read_bank(workbook(**sheets))


def test_a_workbook_that_unpacks_to_too_much_is_refused_unread(workbook):
    with zipfile.ZipFile(path := workbook(), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/worksheets/sheet2.xml", bytes(51_000_000))
    with pytest.raises(ValueError, match="unpacks to over the limit of 50 MB"):
        read_bank(path)


def test_a_table_in_memory_is_told_to_be_saved():
    with pytest.raises(TypeError, match=r"not a dict.*to_csv"):
        ae.task("AdaptiveTest", bank={"b": [0]})


def test_a_huge_file_is_refused_unread(saved):
    with saved("a,b\n").open("ab") as file:
        file.truncate(10**9)
    with pytest.raises(ValueError, match="over the limit of 10 MB"):
        read_bank(file.name)


@given(
    delimiter=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    order=st.permutations(range(5)),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from([[], [["Form b of a test, 2024"], []]]),
    name=st.text('éüñßÅçœ€ab;,"', min_size=1, max_size=8),
)
def test_a_bank_as_people_save_it_reads_like_a_clean_one(
    tmp_path_factory, delimiter, decimal, encoding, line_end, order, case, title, name
):
    items = [[name, 1.234, -0.5, 0.25, 1], ["Größe 2", 0.8, 1.125, 0, 0.95]]
    rows = [[case(heading) for heading in ("item", "a", "b", "c", "d")]]
    rows += [[str(cell).replace(".", decimal) for cell in item] for item in items]
    rows = [[row[place] for place in order] for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end)
    writer.writerows([*title, *rows[:2], [], rows[2], [""] * 5])
    path = tmp_path_factory.mktemp("bank") / "bank.csv"
    form = "NFD" if encoding == "utf-8-sig" else "NFC"
    if (encoding, line_end) == ("cp1252", "\r"):
        encoding = "mac_roman"  # only old Macs end lines so
    path.write_bytes(unicodedata.normalize(form, text.getvalue()).encode(encoding))
    assert read_bank(path).items == tuple((name, a, -a * b, c, d) for name, a, b, c, d in items)


def test_two_slips_on_steep_items_leave_the_ability_between_them(saved):
    run = ae.Experiment(ae.task("AdaptiveTest", bank=saved("a,b\n30,-2\n30,2")))
    run.tell("1", 0)
    run.tell("2", 1)
    between = stats.truncnorm(-2, 2)
    assert (run.estimate, run.cost) == pytest.approx((0, between.var()), abs=0.003)


def test_another_ability_scale_gives_the_same_test(saved):
    def run(text, **options):
        run = ae.Experiment(ae.task("AdaptiveTest", bank=saved(text), **options))
        run.tell(0, 1)
        return run

    scaled, plain = run("a,b\n0.1,50", prior=stats.norm(50, 10)), run("a,b\n1,0")
    assert (plain.estimate, plain.cost**0.5) == pytest.approx((0.413, 0.911), abs=1e-3)
    assert (scaled.estimate, scaled.cost) == pytest.approx((54.13, 83.0), abs=0.1)


@pytest.mark.parametrize(
    "agent",
    [agents.Myopic(), agents.CAE(), agents.Chernoff(), agents.Random(), agents.Greedy()],
    ids=lambda agent: type(agent).__name__,
)
def test_no_agent_repeats_an_item_among_duplicates_and_useless_ones(saved, agent):
    bank = saved("a,b\n1,0\n1,0\n1,0\n0,0\n0,1\n-1,0\n25,9")
    run = ae.Experiment(ae.task("AdaptiveTest", bank=bank, beta=1e-3), agent)
    while (source := run.ask()) is not None:
        run.tell(source, 0)
    assert sorted(source for source, _ in run.readings) == list(range(7))


def test_a_bank_shorter_than_the_budget_ends_its_env_and_survives_pickling(saved):
    env = gym.make("ActiveEnv/AdaptiveTest-v0", bank=saved("b\n0\n1"))
    env.reset(seed=0)
    assert [env.step(0)[2], pickle.loads(pickle.dumps(env)).step(1)[2]] == [False, True]


def test_mirts_two_layouts_give_the_same_curves(data):
    intercepts, difficulties = (curves(data / f"mirt_lsat7{end}.csv") for end in ("", "_irtpars"))
    assert intercepts == pytest.approx(difficulties, abs=5e-4)
    assert intercepts[0, 8] == pytest.approx(special.expit(1.8560605))


def test_catrs_own_file_reads_like_its_export(data):
    assert read_bank(data / "tcals.txt").items == read_bank(data / "tcals.csv").items


@pytest.mark.parametrize(
    ("bank", "answer", "mean", "sd"),
    [("mars_items", 1, 4.498, 0.420), ("tcals", 1, 1.916, 0.539), ("tcals", 0, -3.895, 0.447)],
)
def test_a_whole_bank_right_or_wrong(data, bank, answer, mean, sd):
    run = ae.Experiment(ae.task("AdaptiveTest", bank=data / f"{bank}.csv", budget=400))
    for source in range(run.problem.stop):
        run.tell(source, answer)
    assert (run.estimate, run.cost**0.5) == pytest.approx((mean, sd), abs=1e-3)
    assert run.stop_reason == "no sources"


def test_an_easy_bank_reports_a_missed_target_for_an_able_person(data):
    problem = ae.task("AdaptiveTest", bank=data / "tcals.csv", beta=0.3**2, budget=85)
    items = [[float(row[key]) for key in "abc"] for row in rows_of(data / "tcals.csv")]
    run, random = ae.Experiment(problem, agents.CAE()), np.random.default_rng(0)
    while (source := run.ask()) is not None:
        a, b, c = items[source]
        run.tell(source, random.random() < c + (1 - c) * special.expit(a * (2 - b)))
    assert (run.stop_reason, run.n_samples) == ("target missed", 85)


def test_a_formula_without_a_saved_value_does_not_pass_for_a_blank(tmp_path):
    book = openpyxl.Workbook()
    for row in (["b", "guessing"], [0, 0.2], [1, "=1/4"]):
        book.active.append(row)
    book.save(tmp_path / "bank.xlsx")
    with pytest.raises(ValueError, match="without a saved value, in a cell B3"):
        ae.task("AdaptiveTest", bank=tmp_path / "bank.xlsx")


def test_options_are_shown_and_a_letter_is_marked_by_the_key(command_line, monkeypatch, tmp_path):
    (tmp_path / "bank.csv").write_text("item,A,B,key,difficulty\nx,one,two,b,0\ny,1,0,A,3")
    monkeypatch.setattr("sys.stdin", io.StringIO("B\n1\n"))
    status, output, error = command_line("run AdaptiveTest --bank bank.csv --log log --c 1e6")
    assert "A) one\n    B) two" in output
    assert "estimate 0.41," in output
    assert (status, "'1' is ambiguous" in error) == (2, True)
