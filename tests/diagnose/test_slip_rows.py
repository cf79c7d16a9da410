"""Each slip is made in real Python, numpy or torch, and the edit that the answer names mends it."""

import runpy
from pathlib import Path

import pytest
from diagnose.test_slips import failure_of
from diagnose.test_topics import trace

from vmatrix.diagnose import Diagnoser
from vmatrix.errors import InputError
from vmatrix.matrix import Matrix

PYTHON = """import csv, io, json, math, os, pathlib, pickle, random, re, shutil, struct
class Voice:
    def sing(self, note, key=0): pass
    @property
    def rate(self): return 1
path, notes, names, table = pathlib.Path('a'), [1, 2], ['a', 'b'], {'a': 1}
"""
NUMPY = "import numpy as np\nX, v = np.zeros((3, 4)), np.zeros(5)\n"
TORCH = f"{NUMPY}import torch\nfrom torch import nn\nT = torch.zeros(3, 4)\n"


def check(before, slip, said, mended):
    finding = failure_of(before + slip)
    assert finding.kind == "project"
    assert said in f"{finding.problem} {finding.fix}"
    Path("job.py").write_text(before + mended)
    runpy.run_path("job.py")


@pytest.mark.parametrize(
    ("slip", "said", "mended"),
    [
        ("from glob import glob\nglob.glob('*')", "plain `import`", "import glob\nglob.glob('*')"),
        ("import datetime\ndatetime.now()", "datetime.datetime", "import datetime\ndatetime.datetime.now()"),
        ("len(table.keys)", "put ()", "len(table.keys())"),
        ("class A:\n def f(): pass\nA().f()", "parameter self", "class A:\n def f(self): pass\nA().f()"),
        ("Voice().sing(1, note=2)", "given note twice", "Voice().sing(note=2)"),
        ("class A:\n def _init_(s, a): pass\nA(1)", "two underscores", "class A:\n def __init__(s, a): pass\nA(1)"),
        ("Voice().rate = 2", "another name", "Voice().own_rate = 2"),
        ("path.endswith('a')", "put str()", "str(path).endswith('a')"),
        ("names[0] / names[1]", "Path() round the first", "pathlib.Path(names[0]) / names[1]"),
        ("1 + '2'", "float()", "1 + float('2')"),
        ("2.0 ^ 2", "write **", "2.0 ** 2"),
        ("1 > 0.5 & 2 > 1", "() round each", "(1 > 0.5) & (2 > 1)"),
        ("table + table", "{**first", "{**table, **table}"),
        ("b'a' + 'b'", ".decode()", "b'a'.decode() + 'b'"),
        ("notes + 1", ".append()", "notes.append(1)"),
        ("names in 'abc'", "any(each in", "any(each in 'abc' for each in names)"),
        ("table.keys()[0]", "list() round it", "list(table.keys())[0]"),
        ("len(zip(notes, names))", "list() round it", "len(list(zip(notes, names)))"),
        ("Voice()['rate']", ".name for its attribute", "Voice().rate"),
        ("len(Voice())", "needs __len__", "Voice.__len__ = lambda self: 1\nlen(Voice())"),
        ("a, b = Voice()", "one name", "a = Voice()"),
        ("next(notes)", "next(iter(", "next(iter(notes))"),
        ("a = (1, 2)\na[0] = 3", "list() round it", "a = list((1, 2))\na[0] = 3"),
        ("notes[2] = 3", ".append()", "notes.append(3)"),
        ("[].pop()", "has one first", "a = []\nif a: a.pop()"),
        ("notes.remove(3)", "only `if`", "if 3 in notes: notes.remove(3)"),
        ("max([])", "default=", "max([], default=0)"),
        ("table[notes]", "tuple() round it", "table.get(tuple(notes))"),
        ("for k in table: table[k + 'x'] = 1", "list() of it", "for k in list(table): table[k + 'x'] = 1"),
        ("table.append(1)", "[key] = value", "table['b'] = 1"),
        ("float(notes)", "the one item", "float(notes[0])"),
        ("int('1.5')", "int(float(", "int(float('1.5'))"),
        ("int(math.inf)", "isfinite", "if math.isfinite(math.inf): int(math.inf)"),
        ("math.log(0)", "1e-9", "math.log(max(0, 1e-9))"),
        ("f'{1.0:d}'", "write .0f", "f'{1.0:.0f}'"),
        ("'%d' % 'a'", "%s for a text", "'%s' % 'a'"),
        ("'%s %s' % 1", "one tuple", "'%s %s' % (1, 2)"),
        ("' '.join(notes)", "map(str", "' '.join(map(str, notes))"),
        ("re.sub('a', '', math.nan)", "empty cell", "re.sub('a', '', str(math.nan))"),
        ("b'a'.encode()", "take .encode() out", "b'a'"),
        ("re.search('C:\\\\clips', 'a')", "re.escape()", "re.search(re.escape('C:\\\\clips'), 'a')"),
        ("re.search('(', 'a')", "re.escape()", "re.search(re.escape('('), 'a')"),
        ("import time\ntime.strptime('1-2', '%d/%m')", "separators", "import time\ntime.strptime('1-2', '%d-%m')"),
        ("with open('a', 'w') as f: pickle.dump(1, f)", "'wb'", "with open('a', 'wb') as f: pickle.dump(1, f)"),
        ("with open('a', 'w') as f: f.write(notes)", "put str()", "with open('a', 'w') as f: f.write(str(notes))"),
        ("with open('a', 'w') as f: f.read()", "'r' to read", "with open('a') as f: f.read()"),
        ("with open('a', 'w') as f: pass\nf.write('a')", "inside the `with`", "with open('a', 'w') as f: f.write('a')"),
        ("pickle.dump(1, 'a')", "open it first", "with open('a', 'wb') as f: pickle.dump(1, f)"),
        ("json.loads(io.StringIO('1'))", "json.load for", "json.load(io.StringIO('1'))"),
        ("json.dumps({path: 1})", "round each key", "json.dumps({str(path): 1})"),
        (
            "csv.DictWriter(io.StringIO(), ['b']).writerow(table)",
            "add it to fieldnames",
            "csv.DictWriter(io.StringIO(), ['a', 'b']).writerow(table)",
        ),
        ("os.makedirs('d/e')\nos.rmdir('d')", "shutil.rmtree", "shutil.rmtree('d')"),
        ("struct.unpack('h', b'abcd')", "len(data) // 2", "struct.unpack('2h', b'abcd')"),
        ("struct.pack('h', 40000)", "clip it", "struct.pack('h', min(40000, 32767))"),
        ("table['b']", "table has no key 'b'", "table.get('b')"),
        ("n = 0\nmean = 1 / n / 2", "n is zero", "n = 0\nif n: 1 / n / 2"),
        ("notes * 0.5", "np.array() round a list", "import numpy as np\nnp.array(notes) * 0.5"),
        ("f'{None:.2f}'", "not None", "a = None\nif a is not None: f'{a:.2f}'"),
        ("a = iter([1])\nnext(a)\nnext(a)", "cycle()", "import itertools\na = itertools.cycle([1])\nnext(a)\nnext(a)"),
        ("open('d\\\\e/a.txt', 'w')", "Write / in", "os.makedirs('d/e')\nopen('d/e/a.txt', 'w').close()"),
        ("names.split()", "take the one item", "names[0].split()"),
    ],
)
def test_python(slip, said, mended):
    check(PYTHON, slip, said, mended)


@pytest.mark.parametrize(
    ("slip", "said", "mended"),
    [
        ("X.values", "take .values", "X"),
        ("np.isnan(np.array(['1']))", ".astype(float)", "np.isnan(np.array(['1']).astype(float))"),
        ("np.zeros(4 / 2)", "divide with //", "np.zeros(4 // 2)"),
        ("v[0][0]", "leave that index out", "v[0]"),
        ("v[0] = [1, 2]", "an axis for them", "X[0, :2] = [1, 2]"),
        ("round(v)", ".round()", "v.round()"),
        ("X.size(0)", ".shape[", "X.shape[0]"),
        ("np.histogram(v - np.inf)", "np.isfinite", "a = v - np.inf\nnp.histogram(a[np.isfinite(a)])"),
        (
            "import pandas as pd\npd.DataFrame([])['a']",
            "no clip was found",
            "import pandas as pd\npd.DataFrame([{'a': 1}])['a']",
        ),
        (
            "import pandas as pd\npd.DataFrame({'a': ['x'], 'b': [1]}).astype(float)",
            "only the columns of numbers",
            "import pandas as pd\npd.DataFrame({'a': ['x'], 'b': [1]})[['b']].astype(float)",
        ),
        ("X @ X", "transpose", "X @ X.T"),
        ("X[v]", ".astype(int)", "X[v.astype(int)]"),
        ("X[X[0] > 0]", "[:, mask]", "X[:, X[0] > 0]"),
        ("np.split(v, 2)", "np.array_split", "np.array_split(v, 2)"),
    ],
)
def test_numpy(slip, said, mended):
    check(NUMPY, slip, said, mended)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slip", "said", "mended"),
    [
        ("torch.from_numpy([1])", "torch.as_tensor", "torch.as_tensor([1])"),
        ("torch.tensor(X.astype(object))", "astype('float32')", "torch.tensor(X.astype(object).astype(np.float32))"),
        ("nn.Linear(4 / 2, 1)", "divide with //", "nn.Linear(4 // 2, 1)"),
        ("torch.tensor([T, T])", "torch.stack", "torch.stack([T, T])"),
        ("[1][torch.zeros(1)]", "int() round it", "[1][int(torch.zeros(1))]"),
        ("nn.Conv1d(3, 1, 1)(X)", "torch.from_numpy()", "nn.Conv1d(3, 1, 1)(torch.from_numpy(X).float())"),
        ("T.item()", ".mean()", "T.mean().item()"),
        ("nn.MSELoss(T, T)", "the loss first", "nn.MSELoss()(T, T)"),
        ("if T: pass", ".any()", "if T.any(): pass"),
        ("len(T.sum())", ".reshape(-1)", "len(T.sum().reshape(-1))"),
        ("f'{T:.2f}'", ".item()", "f'{T.mean().item():.2f}'"),
        ("torch.utils.data.DataLoader([1])[0]", "next(iter(", "next(iter(torch.utils.data.DataLoader([1])))"),
    ],
)
def test_torch(slip, said, mended):
    check(TORCH, slip, said, mended)


def diagnose_with(says):
    Path("team/signatures").mkdir(parents=True)
    row = f"says = {says}\nproblem = 'No {{what}}.'\nstep = 'tune it'\nevidence = 'reported'\nsource = 'our runbook'"
    Path("team/signatures/slips.toml").write_text(f"format = 1\n[[slip]]\n{row}\n")
    return Diagnoser(Matrix([Path("team")])).read(trace("TypeError: pitch is flat")).findings[0]


def test_a_team_adds_a_slip():
    assert diagnose_with("['(?P<what>pitch) is flat']").problem == "No pitch."


@pytest.mark.parametrize("says", ["[]", "['']", "['(']", "['a{99999999999999999999}']"])
def test_a_slip_that_cannot_be_matched_is_refused(says):
    with pytest.raises(InputError, match="not a valid matrix file"):
        diagnose_with(says)
