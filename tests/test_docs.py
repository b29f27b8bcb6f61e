"""The manual's code and the examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), names)


def test_the_tasks_page_is_current():
    expected = runpy.run_path(ROOT / "docs" / "make_tasks.py")["page"]()
    assert (ROOT / "docs" / "tasks.md").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize(
    ("name", "agent", "most"),
    [
        ("own_problem", "AtiaAeron", 100),
        ("own_policy", "patient", 24),
        ("train_sb3", "PPO", 30),  # untrained, it pays over 200
        ("drifting_field", "BoxHill", 100),
    ],
)
def test_example(name, agent, most, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")
    cost = re.search(rf"^{agent} +([\d.]+)", capsys.readouterr().out, re.MULTILINE)[1]
    assert float(cost) < most


def test_the_paper_example_learns_and_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = runpy.run_path(ROOT / "examples" / "paper.py", run_name="__main__")["results"]
    assert results.scores["REINFORCE"].mean > 80  # untrained, it scores about 40
    written = {path.name for path in (tmp_path / "paper").iterdir()}
    assert {"table.tex", "figure.pdf", "curve-Threshold-v0.pdf"} <= written
