"""Runs the Python blocks of a page of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCUMENTED_URL = "http://127.0.0.1:8000"


def run_page(name, capsys, url=None):
    """A page's blocks are one program. A text block right after one is what that block prints.

    With `url`, only the blocks that talk to a server are run. Without it, only the others.
    """
    names, page = {"__name__": "__main__"}, ROOT / name
    blocks = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.S)
    blocks = [block for block in blocks if (DOCUMENTED_URL in block[0]) == bool(url)]
    assert blocks
    for code, printed in blocks:
        capsys.readouterr()
        exec(compile(code.replace(DOCUMENTED_URL, url or ""), str(page), "exec", dont_inherit=True), names)
        assert not printed or capsys.readouterr().out == printed
