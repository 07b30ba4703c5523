"""Running the code of the manual's pages."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from daskgraph.cli import app

ROOT = Path(__file__).parents[1]
PYTHON, COMMAND = r"```python\n(.*?)```", r"\n    daskgraph ([^\n]*)"


def run_python(text):
    """Gives the variables that the page's blocks leave."""
    names = {}
    for block in re.findall(PYTHON, text, re.DOTALL):
        exec(block, names)
    return names


def run_command(line):
    """Patterns are expanded by daskgraph, as they are where a shell leaves them."""
    done = CliRunner().invoke(app, shlex.split(line, comments=True), catch_exceptions=False)
    assert done.exit_code == 0, done.output
