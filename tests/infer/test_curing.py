"""From a failure to the smallest constraint. The failures are real: Python raises them here."""

import re
import subprocess
import sys

import pytest

from vmatrix.infer import Failure, cure

OLD = "class Net:\n    def __init__(self, gpus=0): pass\n    def draw(self): pass\n"
OLD += "def f(a): pass\ng = 1\ndef h(a=1): pass"
NEW = "class Net:\n    def __init__(self, devices=0): pass\ndef f(*, a): pass\ndef h(a): pass"
NEW += "\ndef build(): return Net()"


def provoke(folder, code, installed):
    """Run code beside some files of site-packages, and return how it fails."""
    site = folder / "site-packages"
    for path, text in installed.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
    (folder / "train.py").write_text(code)
    command = [sys.executable, "-S", str(folder / "train.py")]
    log = subprocess.run(command, env={"PYTHONPATH": str(site)}, capture_output=True, text=True).stderr
    return Failure(error=log.splitlines()[-1], frames=tuple(re.findall(r'File "(.+?)"', log)))


def lines(inference):
    return [each.requirement for each in inference.constraints]


@pytest.mark.parametrize(
    "code",
    [
        "from kit import g",
        "import kit as k; k.g",
        "import kit.old",
        "from kit import f as make; make(1)",
        "import kit; kit.h()",
        "import kit; kit.build().draw()",
        "import kit; kit.Net(gpus=1)",
        "import kit; kit.Net().draw()",
    ],
)
def test_each_way_of_losing_a_name_is_cured(world, tmp_path, code):
    world.served.add("s", "kit", "1.0", files={"kit/__init__.py": OLD, "kit/old.py": ""})
    world.publish("kit", {"2.0": NEW})
    failure = provoke(tmp_path, code, {"kit/__init__.py": NEW})
    [bound] = cure(failure, world.situation({"kit": "2.0"})).constraints
    assert (bound.requirement, bound.origin) == ("kit<2.0", "train.py")


@pytest.mark.parametrize("code", ["import kit; kit.typo", "1 / 0", "import os; os.typo", "def f(): pass\nf(1)"])
def test_the_projects_own_bug_has_no_cure(world, tmp_path, code):
    world.publish("kit", {"1.0": OLD, "2.0": NEW})
    failure = provoke(tmp_path, code, {"kit/__init__.py": NEW})
    assert not cure(failure, world.situation({"kit": "2.0"})).changes_something


def test_a_packages_own_wording_is_understood_by_the_name_that_it_quotes(world, tmp_path):
    moved = "def __getattr__(name):\n    if name == 'g': raise ImportError('`g` has moved')"
    world.publish("kit", {"1.0": OLD, "2.0": moved, "3.0": moved})
    failure = provoke(tmp_path, "import kit; kit.g", {"kit/__init__.py": moved})
    assert lines(cure(failure, world.situation({"kit": "3.0"}))) == ["kit<2.0"]


def test_a_log_alone_is_enough_for_a_module_that_has_a_row(world):
    world.publish("scipy", {"1.12.0": "kaiser = 1", "1.13.0": ""})
    failure = Failure(error="ImportError: cannot import name 'kaiser' from 'scipy' (x.py)")
    assert lines(cure(failure, world.situation())) == ["scipy<1.13"]


@pytest.fixture
def inside(world, tmp_path):
    """An old `audio` uses a name that `kit` has dropped. The old kit has no wheel for 3.12."""
    world.publish("kit", {"1.0": OLD}, tag="cp311-cp311-manylinux_2_17_x86_64")
    world.publish("kit", {"2.0": NEW}, tag="cp311-abi3-manylinux_2_17_x86_64")
    uses = "import kit; kit.g"
    world.publish("audio", {"1": uses, "2": uses, "3": "import kit  # was kit.g", "4": ""})
    return provoke(tmp_path, "import audio", {"kit/__init__.py": NEW, "audio/__init__.py": uses})


@pytest.mark.parametrize(
    ("given", "expected", "python"),
    [
        pytest.param({}, ["kit<2.0"], [], id="hold-what-changed"),
        pytest.param({"declared": ["kit>=2"]}, ["audio>=3"], [], id="or-update-its-user"),
        pytest.param({"refused": ["kit<2.0"]}, ["audio>=3"], [], id="once-that-did-not-solve"),
        pytest.param({"python": "3.12"}, ["audio>=3"], [], id="rather-than-change-python"),
        pytest.param({"python": "3.12", "declared": ["audio==1"]}, ["kit<2.0"], ["<3.12"], id="python-last"),
        pytest.param({"declared": ["audio==1", "kit==2.0"]}, [], [], id="never-against-a-pin"),
    ],
)
def test_a_failure_inside_a_package(world, inside, given, expected, python):
    found = cure(inside, world.situation({"kit": "2.0", "audio": "1"}, **given))
    assert (lines(found), [need.specifier for need in found.python]) == (expected, python)


def test_a_package_too_new_for_torch_goes_back_and_torch_stays(world, tmp_path):
    world.publish("torch", {"2.0": "", "2.3": "xpu = 1"})
    uses = "import torch; torch.xpu"
    world.publish("audio", {"1": "", "2": "import torch", "3": uses, "4": uses})
    failure = provoke(tmp_path, "import audio", {"torch/__init__.py": "", "audio/__init__.py": uses})
    assert lines(cure(failure, world.situation({"torch": "2.0", "audio": "4"}))) == ["audio<=2"]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("ModuleNotFoundError: No module named 'sklearn'", ["scikit-learn"]),
        ("ModuleNotFoundError: No module named 'pkg_resources'", ["setuptools<82"]),
        ("AttributeError: module 'numpy' has no attribute 'complex'.", ["numpy<1.24"]),
        ("TypeError: Descriptors cannot not be created directly.", ["protobuf<3.21"]),
        ("ImportError: this needs rich. Run `pip install -U rich`.", ["rich"]),
        ("ImportError: protobuf>=3,<4 is required for a normal functioning", ["protobuf<4,>=3"]),
        ("ImportError: Bars requires `rich>=13`: run `pip install tqdm[all]`", ["rich>=13"]),
        ("ImportError: run `pip install Rich[jupyter]>=13`.", ["rich[jupyter]>=13"]),
        ("ImportError: run pip install something-unheard-of", []),
        ("ModuleNotFoundError: No module named 'models'", []),
    ],
)
def test_what_rows_cure_offline(world, error, expected):
    situation = world.situation({"numpy": "1.26.4", "protobuf": "5.0"}, lookup=None)
    assert lines(cure(Failure(error=error), situation)) == expected


def test_a_cure_that_is_in_place_is_not_offered_again(world):
    failure = Failure(error="TypeError: Descriptors cannot be created directly.")
    assert not cure(failure, world.situation({"protobuf": "3.20.3"})).changes_something


def test_a_module_that_python_removed_asks_for_an_older_python(world):
    failure = Failure(error="ModuleNotFoundError: No module named 'imp'")
    [need] = cure(failure, world.situation(python="3.12.1")).python
    assert need.specifier == "<3.12"
