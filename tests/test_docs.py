import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"
TOOLS = DOCS.with_name("tools")


def test_the_tutorial_runs(project):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    project.write("tutorial.py", "\n".join(blocks))
    result = project.python("tutorial.py")
    assert result.returncode == 0, result.stderr
    assert "FAILED row_sums: output" in result.stdout


def test_the_operator_table_is_current(project):
    assert (
        project.python(TOOLS / "operator_table.py").stdout
        == (DOCS / "reference/operators.md").read_text()
    )


PAGES = [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\(([\w./-]+\.md|(?=#))#?([\w-]*)\)", text):
        linked = page.parent / file if file else page
        assert linked.is_file()
        assert not anchor or anchor in anchors(linked)
    for path in re.findall(r"`((?:fuzzops|strategies|tests|tools|benchmarks)/[\w./-]*)`", text):
        assert (DOCS.parent / path).exists()
