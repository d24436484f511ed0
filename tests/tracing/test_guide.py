"""The guide's pointers into the source, and its figures."""

import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "guide.md").read_text(encoding="utf-8")


def test_each_pointer_names_code_that_exists():
    files = dict(re.findall(r"^\[(\w+)\]: (.+)$", GUIDE, re.MULTILINE))
    paragraphs = re.findall(r"^\*\*Code:\*\*(.+?)\n\n", GUIDE, re.MULTILINE | re.DOTALL)
    assert len(paragraphs) >= 5
    for clause in ";".join(paragraphs).split(";"):
        names, links = re.findall(r"`(\w+)`", clause), re.findall(r"\]\[(\w+)\]", clause)
        assert names
        assert links
        for link in links:
            source = (DOCS / files[link]).read_text(encoding="utf-8")
            assert set(names) <= set(re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE))


def test_one_command_makes_the_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)  # the browser tests cover the page
    monkeypatch.setattr("sys.argv", ["make_figures.py", str(tmp_path)])
    runpy.run_path(str(DOCS / "make_figures.py"), run_name="__main__")
    pages = GUIDE + (DOCS / "embeddings.md").read_text(encoding="utf-8")
    shown = set(re.findall(r"\(figures/(.+?)\)", pages))
    assert {path.name for path in tmp_path.iterdir()} == shown
    assert shown <= {path.name for path in (DOCS / "figures").iterdir()}
