"""A notebook's errors, as IPython prints and saves them, and what its kernel keeps."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from diagnose.test_reasoning import DIAGNOSER, NO_MODULE, SITE, first, trace

RUNS_A_CELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell._showtraceback = lambda kind, error, lines: print(json.dumps(lines))
shell.run_cell(sys.argv[1], store_history=True)
"""
HEADER = f"{'-' * 75}\nNameError                 Traceback (most recent call last)\n"
LINK = "<a href='vscode-notebook-cell:/w/a.ipynb#X1?line=6'>7</a>"


def notebook_of(code):
    """Save what real IPython prints for a cell, as Jupyter does."""
    ran = subprocess.run([sys.executable, "-c", RUNS_A_CELL, code], capture_output=True, text=True, check=True)
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["loading\n", "half a character \ud83d, and no line end"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA"}},
        {"output_type": "error", "ename": "NameError", "traceback": json.loads(ran.stdout)},
    ]
    cells = [{"cell_type": "markdown", "source": "CUDA out of memory"}, {"source": code, "outputs": outputs}]
    cells.append({"outputs": [{"output_type": "stream", "text": "step 1 loss 0.5\n" * 5}]})
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_saved_notebook_is_read_by_its_outputs(cli, encoding):
    Path("a.ipynb").write_text(notebook_of("def show():\n    plt.plot([1])\nshow()"), encoding)
    [finding] = cli("diagnose", "a.ipynb", "--offline", "--json").json["findings"]
    assert (finding["frame"]["function"], finding["frame"]["code"]) == ("show", "plt.plot([1])")
    assert "import matplotlib.pyplot as plt" in finding["fix"]


@pytest.mark.parametrize("content", [b"", b'{"cells": [', b"[]", b"\xff\xfe{"])
def test_a_damaged_notebook_is_refused(cli, content):
    Path("a.ipynb").write_bytes(content)
    ran = cli("diagnose", "a.ipynb", "--offline")
    assert (ran.code, "cannot read the notebook" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "frame",
    [
        "/tmp/ipython-input-255069670.py in <cell line: 0>()\n----> 7 sing(batch)",
        "Input In [8], in <cell line: 7>()\n----> 7 sing(batch)",
        f"/w/a.ipynb Cell 51 line <cell line: 7>()\n----> {LINK} sing(batch)",
        f"/w/a.ipynb Celda 5 in train()\n      {LINK} before()\n----> {LINK} sing(batch)",
        "Cell In[3], line 7\n----> [7](vscode-notebook-cell:?execution_count=3&line=7) sing(batch)",
    ],
)
def test_each_editors_cell_is_a_frame(frame):
    found = first(f"{HEADER}{frame}\n\nNameError: name 'sing' is not defined").frame
    assert (found.in_a_notebook, found.line, found.code) == (True, 7, "sing(batch)")


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (NO_MODULE("yaml"), "%pip"),
        (NO_MODULE("choir_tools"), "sys.path"),
        ("torch.OutOfMemoryError: CUDA out of memory.", "still holds the memory"),
        ("UnknownError: Failed to call ThenRnnForward", "%env"),
        ("ImportError: cannot import name 'sing' from 'src.tune' (/w/src/tune.py)", "restart the kernel"),
    ],
)
def test_only_a_notebook_is_told_of_its_kernel(error, said):
    assert said in first(trace(error, "<ipython-input-3-a> <module> go()")).fix
    assert said not in first(trace(error)).fix


def test_a_message_in_the_lines_around_a_frame_is_not_the_error():
    around = '     11     log("CUDA out of memory")\n---> 12 sing(batch)'
    log = f"{HEADER}Cell In[3], line 12\n{around}\n\nNameError: name 'sing' is not defined"
    assert [finding.cause for finding in DIAGNOSER.read(log).findings] == ["project-bug"]


def test_a_value_from_a_cell_is_suspected_before_the_librarys_release():
    error, inside = "AttributeError: 'tuple' object has no attribute 'get_label'", f"{SITE}/choir/a.py draw x()"
    assert first(trace(error, "<ipython-input-3-a> <module> draw(x)", inside)).cause == "argument-refused"


@pytest.mark.parametrize("module", ["google", "google.colab"])
def test_colabs_module_is_not_installed_elsewhere(module):
    finding = first(trace(NO_MODULE(module), "<ipython-input-3-a> <module> from google.colab import drive"))
    assert (finding.cause, finding.commands) == ("wrong-usage", ())


def diagnosis_of(cli, code):
    Path("a.ipynb").write_text(notebook_of(code))
    return cli("diagnose", "a.ipynb", "--offline", "--json").json


def test_a_docstring_that_a_frame_shows_is_no_exception(cli):
    code = 'def load():\n    """Raises:\n        OSError: If gone.\n    """\n    raise ValueError(1 + 1)\nload()'
    failure = diagnosis_of(cli, code)["failure"]
    assert (failure["type"], failure["message"]) == ("ValueError", "2")


def test_an_exception_named_in_lower_case_is_read(cli):
    failure = diagnosis_of(cli, "import struct\nstruct.pack('i', 0.5)")["failure"]
    assert (failure["type"], failure["message"]) == ("error", "required argument is not an integer")


def test_a_cells_function_cannot_be_spawned():
    cell = "import multiprocessing as mp\ndef work(): pass\np = mp.get_context('spawn').Process(target=work)\n"
    ran = subprocess.run(
        [sys.executable, "-c", RUNS_A_CELL, cell + "p.start()\np.join()"], capture_output=True, text=True, check=True
    )
    assert "into a .py file" in first(ran.stderr).fix
