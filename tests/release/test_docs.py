"""Runs the manual. A page's ``python`` blocks are one program; ``py`` blocks are only shown."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        if "import onnxruntime" in block[1]:  # It has no wheels for the newest Python.
            pytest.importorskip("onnxruntime")
        if "sklearn.callback" in block[1] and not find_spec("sklearn.callback"):  # New in 1.9.
            continue
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that errors name the page's line.
        exec(compile(padding + block[1], page, "exec"), namespace)


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")} - {"index.md"}
