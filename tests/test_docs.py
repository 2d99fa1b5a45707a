import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
TOOLS = DOCS.with_name("tools")


def test_the_tutorial_runs(project):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    project.write("tutorial.py", "\n".join(blocks))
    result = project.python("tutorial.py")
    assert result.returncode == 0, result.stderr
    assert "FAILED row_sums: output" in result.stdout


def test_the_operator_table_is_current(project):
    assert project.python(TOOLS / "operator_table.py").stdout == (DOCS / "operators.md").read_text()
