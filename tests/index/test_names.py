"""What the files of one release show. Each case is also run, so Python itself is the judge."""

import importlib
import sys

import pytest

from vmatrix.index.archive import Archive
from vmatrix.index.names import Names
from vmatrix.index.sought import Presence, Sought

ABSENT, UNKNOWN, LIKELY, PRESENT = Presence
INIT = "kit/__init__.py"
LAZY = "def __getattr__(name):\n    if name in {names}: return 1\n    raise AttributeError(name)\n"
FORWARDS = "def logged(f):\n    def inner(*a, **k): return f(*a, **k)\n    return inner\n"
ADAPTS = "def old(f):\n    def inner(*a, **k): return f(**dict(zip('xy', a)), **k)\n    return inner\n"
SUPPLIES = "def given(f):\n    def inner(*a): return f(1, *a)\n    return inner\n"
PARENT = "from dataclasses import dataclass, field\n@dataclass\nclass P:\n    x: int = 0\n"
HEIR = "class A(P):\n    y: int = 0"
HEIR_WITH = "class A(P):\n    x: int = field"
DOCUMENTS = "def doc(text):\n    def add(f):\n        f.__doc__ = text\n        return f\n    return add\n"
LOOSENS = "def loose(c):\n    c.__init__ = lambda s, **k: None\n    return c\n"


def look(files, name, *, complete=True, **call):
    archive = Archive(files, lambda path: files[path].encode(), complete=complete)
    return Names(archive).find(Sought(name=name, **call))


def really_works(folder, files, name, module="kit", keywords=(), positional=0, **whole):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    sys.path.insert(0, str(folder))
    try:
        value = importlib.import_module(module)
        for part in name.split(".")[module.count(".") + 1 :]:
            value = getattr(value, part)
        if keywords or positional or whole:
            value(*range(positional), **dict.fromkeys(keywords))
    except (ImportError, AttributeError, TypeError):
        return False
    finally:
        sys.path.remove(str(folder))
        for loaded in [each for each in sys.modules if each.partition(".")[0] == "kit"]:
            del sys.modules[loaded]
    return True


def case(id, init, name, expected, others=None, **call):
    return pytest.param({INIT: init, **(others or {})}, name, call, expected, id=id)


MANY_STARS = "\n".join(f"from .part_{number} import *" for number in range(100))
PARTS = {f"kit/part_{number}.py": f"class Part{number}Model: pass" for number in range(100)}
CORE = {"kit/core.py": "__all__ = ['shown']\ndef shown(x): pass\ndef hidden(): pass\n"}
CASES = [
    case("defined", "def f(): pass", "kit.f", PRESENT),
    case("never-defined", "def f(): pass", "kit.g", ABSENT),
    case("only-in-a-docstring", '"""Use \'g\'."""', "kit.g", ABSENT),
    case("deleted", "g = 1\ndel g", "kit.g", ABSENT),
    case("in-a-branch", "try:\n    import no_such\nexcept ImportError:\n    g = 1", "kit.g", PRESENT),
    case("unpacked", "f, (g, h) = 1, (2, 3)", "kit.g", PRESENT),
    case("renamed", "from .core import hidden as g", "kit.g", PRESENT, CORE),
    case("starred", "from .core import *", "kit.shown", PRESENT, CORE),
    case("not-in-all", "from .core import *", "kit.hidden", ABSENT, CORE),
    case("starred-from-outside", "from math import *", "kit.pi", UNKNOWN),
    case("among-many-stars", MANY_STARS, "kit.Part70Model", PRESENT, PARTS),
    case("hidden-among-many-stars", MANY_STARS, "kit.other", UNKNOWN, {**PARTS, "kit/part_3.py": "other = 1"}),
    case("star-cycle", "from .a import *", "kit.g", ABSENT, {"kit/a.py": "from kit import *"}),
    case("submodule", "from . import core", "kit.core.shown", PRESENT, CORE),
    case("aliased-module", "from . import core as util", "kit.util.gone", ABSENT, CORE),
    case("getattr-names-it", LAZY.format(names="('g',)"), "kit.g", LIKELY),
    case("getattr-computes", LAZY.format(names="'efg'"), "kit.g", UNKNOWN),
    case("globals", "for n in 'fg': globals()[n] = 1", "kit.g", UNKNOWN),
    case("global-statement", "def s():\n    global g\n    g = 1\ns()", "kit.g", LIKELY),
    case("stub", LAZY.format(names="'efg'"), "kit.g", PRESENT, {"kit/__init__.pyi": "g: int"}),
    case("module-is-gone", "", "kit.old", ABSENT, module="kit.old"),
    case("getattr-is-no-module", LAZY.format(names="'old'"), "kit.old", ABSENT, module="kit.old"),
    case(
        "registered-module",
        "import sys, math\nsys.modules['kit.old'] = math",
        "kit.old",
        UNKNOWN,
        module="kit.old",
    ),
    case("inherited", "class A:\n    def m(s): pass\nclass B(A): pass", "kit.B.m", PRESENT),
    case("not-inherited", "class A: pass\nclass B(A): pass", "kit.B.m", ABSENT),
    case("foreign-base", "class B(dict): pass", "kit.B.items", UNKNOWN),
    case("keyword", "def f(x): pass", "kit.f", PRESENT, keywords=("x",)),
    case("keyword-is-gone", "def f(y=1): pass", "kit.f", ABSENT, keywords=("x",)),
    case("positional-only", "def f(x, /): pass", "kit.f", ABSENT, keywords=("x",)),
    case("swallowed", "def f(**k): pass", "kit.f", LIKELY, keywords=("x",)),
    case("by-position", "def f(x, y): pass", "kit.f", PRESENT, positional=2),
    case("made-keyword-only", "def f(x, *, y=1): pass", "kit.f", ABSENT, positional=2),
    case("through-re-export", "from .core import *", "kit.shown", ABSENT, CORE, positional=2),
    case("forwarded", f"{FORWARDS}@logged\ndef f(*, x): pass", "kit.f", ABSENT, positional=1),
    case("adapted", f"{ADAPTS}@old\ndef f(*, x): pass", "kit.f", UNKNOWN, positional=1),
    case("newly-required", "def f(x, y): pass", "kit.f", ABSENT, positional=1, is_whole_call=True),
    case("has-a-default", "def f(x, y=1): pass", "kit.f", PRESENT, positional=1, is_whole_call=True),
    case("supplied", f"{SUPPLIES}@given\ndef f(x): pass", "kit.f", PRESENT, is_whole_call=True),
    case("constructor", "class A:\n    def __init__(s, x): pass", "kit.A", PRESENT, positional=1),
    case("self-is-given", "class A:\n    def __init__(s, x): pass", "kit.A", ABSENT, positional=2),
    case(
        "named-tuple",
        "from typing import NamedTuple\nclass A(NamedTuple):\n    x: int = 0",
        "kit.A",
        ABSENT,
        keywords=("y",),
    ),
    case(
        "named-tuple-with-a-required-field",
        "from typing import NamedTuple\nclass A(NamedTuple):\n    x: int\n    y: int",
        "kit.A",
        ABSENT,
        keywords=("x",),
        is_whole_call=True,
    ),
    case(
        "dataclass",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    y: int",
        "kit.A",
        PRESENT,
        keywords=("y",),
    ),
    case(
        "dataclass-that-chooses-a-default",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    if True:\n        best = 1\n    x: int = best",
        "kit.A",
        ABSENT,
        keywords=("y",),
    ),
    case(
        "dataclass-with-a-field-under-a-condition",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n    if True:\n        y: int = 1",
        "kit.A",
        UNKNOWN,
        keywords=("y",),
    ),
    case("inherited-field", f"{PARENT}@dataclass\n{HEIR}", "kit.A", PRESENT, keywords=("x", "y")),
    case("field-of-neither", f"{PARENT}@dataclass\n{HEIR}", "kit.A", ABSENT, keywords=("z",)),
    case("inherited-default", f"{PARENT}@dataclass\nclass A(P):\n    x: int", "kit.A", PRESENT, is_whole_call=True),
    case("documented-heir", f"{PARENT}{DOCUMENTS}@dataclass\n@doc('a')\n{HEIR}", "kit.A", ABSENT, keywords=("z",)),
    case("not-in-init", f"{PARENT}@dataclass\n{HEIR_WITH}(init=False)", "kit.A", ABSENT, keywords=("x",)),
    case(
        "field-without-default",
        f"{PARENT}@dataclass\n{HEIR_WITH}(repr=False)".replace(" = 0", ""),
        "kit.A",
        ABSENT,
        is_whole_call=True,
    ),
    case(
        "class-variable",
        f"import typing\n{PARENT}@dataclass\nclass A(P):\n    y: typing.ClassVar = 0",
        "kit.A",
        ABSENT,
        keywords=("y",),
    ),
    case(
        "default-in-the-parent",
        f"{PARENT}    y = 1\n@dataclass\nclass A(P):\n    y: int",
        "kit.A",
        PRESENT,
        is_whole_call=True,
    ),
    case(
        "another-dataclass", f"{LOOSENS}dataclass = loose\n@dataclass\nclass A: pass", "kit.A", UNKNOWN, keywords=("z",)
    ),
    case("altered-heir", f"{PARENT}{LOOSENS}@loose\n@dataclass\n{HEIR}", "kit.A", UNKNOWN, keywords=("z",)),
]


@pytest.mark.parametrize(("files", "name", "call", "expected"), CASES)
def test_absent_is_said_exactly_where_python_fails(tmp_path, files, name, call, expected):
    assert look(files, name, **call).presence is expected
    assert really_works(tmp_path, files, name, **call) == (expected is not ABSENT)


def test_a_lazy_loader_has_exactly_the_names_of_its_stub():
    files = {
        INIT: "import lazy_loader\n__getattr__, _, _ = lazy_loader.attach_stub(__name__, __file__)",
        "kit/__init__.pyi": "from .core import shown as shown",
        **CORE,
    }
    assert look(files, "kit.shown").presence is PRESENT
    assert look(files, "kit.shown", positional=2).presence is ABSENT
    assert look(files, "kit.hidden").presence is ABSENT
    del files["kit/__init__.pyi"]
    assert look(files, "kit.hidden").presence is UNKNOWN


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({INIT: "print 'python 2'"}, id="does-not-parse"),
        pytest.param({INIT: "x = " + "(" * 5000}, id="nested-too-deeply"),
        pytest.param({INIT: "from ._c import *", "kit/_c.cpython-311.so": ""}, id="compiled"),
        pytest.param({"kit/other.py": ""}, id="namespace"),
        pytest.param({}, id="only-installs-others"),
    ],
)
def test_what_cannot_be_read_is_not_absent(files):
    assert look(files, "kit.g").presence is UNKNOWN


def test_the_build_of_a_source_archive_may_add_a_module():
    assert look({INIT: ""}, "kit.made", module="kit.made", complete=False).presence is UNKNOWN


def test_a_lack_names_the_first_part_that_is_missing():
    assert look({INIT: ""}, "kit.output.write").lack == "has no kit.output"
