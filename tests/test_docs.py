"""Every snippet of the manual runs, and so do the examples. Links lead somewhere."""

import io
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


@each_page
def test_snippets(page, command_line, monkeypatch):
    """In order, in one folder. A Python block whose first line names a file is saved as that."""

    def output_of(command):
        monkeypatch.setattr("sys.stdin", io.StringIO())
        status, output, errors = command_line(command.removeprefix("active-env "))
        assert status == 0, errors
        return output

    names, text = {"__name__": "__main__"}, page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            if file := re.match(r"# (\w+\.py)\n", block):
                Path(file[1]).write_text(block, encoding="utf-8")
            exec(compile(block, page.name, "exec"), names)
        elif language == "console":
            command, _, shown = block.removeprefix("$ ").partition("\n")
            assert shown.strip() in output_of(command)
        elif language == "sh":
            for command in (line.partition("#")[0].strip() for line in block.splitlines()):
                if command.startswith("active-env "):
                    output_of(command)
                else:  # these install things, so CI's own script runs them
                    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")
        else:
            assert language in ("json", "text")  # samples of output


@pytest.mark.parametrize("name", ["tasks", "api"])
def test_generated_pages_are_current(name):
    expected = runpy.run_path(str(ROOT / "docs" / f"make_{name}.py"))["page"]()
    assert (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") == expected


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
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    cost = re.search(rf"^{agent} +([\d.]+)", capsys.readouterr().out, re.MULTILINE)[1]
    assert float(cost) < most


def test_the_paper_example_learns_and_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = runpy.run_path(str(ROOT / "examples" / "paper.py"), run_name="__main__")["results"]
    assert results.scores["REINFORCE"].mean > 80  # untrained, it scores about 40
    written = {path.name for path in (tmp_path / "paper").iterdir()}
    assert {"table.tex", "figure.pdf", "curves.pdf"} <= written
