"""From a project's code to constraints."""

import datetime

import pytest
from msgspec.structs import replace
from support import ROOT

from tools import modules
from vmatrix.errors import InputError
from vmatrix.infer import distribution_of, infer_constraints
from vmatrix.infer.rows import Rule, package_rows
from vmatrix.matrix import Matrix

MEL = {"0.9.2": "def mel(rate, size): pass", "0.10.0": "def mel(*, rate, size): pass"}
CALLS_MEL = "from kit import mel as make_mel\nmake_mel(1, 2)\n"


def lines(inference):
    return [f"{each.kind} {each.requirement}" for each in inference.constraints]


@pytest.mark.parametrize("versions", [{"kit": "0.10.0"}, {}], ids=["solved", "before-solving"])
def test_a_call_bounds_its_package_and_says_why(world, versions):
    world.publish("kit", MEL)
    found = infer_constraints(world.facts(CALLS_MEL), world.situation(versions, ["kit"]))
    [bound] = found.constraints
    assert (bound.requirement, bound.origin, bound.inferred) == ("kit<0.10", "train.py:2", True)
    assert bound.reason == "kit 0.10.0 takes the arguments of kit.mel only by keyword"


@pytest.mark.parametrize(("call", "expected"), [("load(1)", ["bound kit<6.0"]), ("load(*[])", [])])
def test_an_argument_that_has_become_required(world, call, expected):
    world.publish("kit", {"5.4": "def load(text, by=None): pass", "6.0": "def load(text, by): pass"})
    facts = world.facts(f"from kit import load\n{call}")
    assert lines(infer_constraints(facts, world.situation({"kit": "6.0"}))) == expected


def test_a_removed_function_is_found_though_its_arguments_cannot_be_read(world):
    world.publish("kit", {"1.0": "from math import sqrt", "2.0": ""})
    facts = world.facts("import kit\nkit.sqrt(1)")
    assert lines(infer_constraints(facts, world.situation({"kit": "2.0"}))) == ["bound kit<2.0"]


@pytest.mark.parametrize(("version", "expected"), [("0.9.1", []), ("2.9.0", ["bound torchaudio<0.9.1"])])
def test_a_name_that_a_row_says_is_added_on_loading_is_not_looked_for(world, version, expected):
    world.publish("torchaudio", {"0.5.0": "def info(path): pass", "0.9.1": "", "2.9.0": ""})
    facts = world.facts("import torchaudio\ntorchaudio.info('a')")
    assert lines(infer_constraints(facts, world.situation({"torchaudio": version}))) == expected


def test_nothing_is_new_once_the_versions_fit(world):
    world.publish("kit", MEL)
    found = infer_constraints(world.facts(CALLS_MEL), world.situation({"kit": "0.9.2"}, ["kit"]))
    assert not found.changes_something


def test_a_guarded_use_is_no_fault(world):
    world.publish("kit", {"1.0": "old = 1", "2.0": ""})
    code = "try:\n    from kit import old\n    import pandas\nexcept ImportError:\n    pass\n"
    assert lines(infer_constraints(world.facts(code), world.situation({"kit": "2.0"}))) == []


def test_what_the_project_declares_outranks_its_code(world):
    world.publish("kit", MEL)
    situation = world.situation({"kit": "0.10.0"}, ["kit>=0.10"])
    found = infer_constraints(world.facts(CALLS_MEL), situation)
    assert lines(found) == []
    assert "the project asks for kit>=0.10" in found.notes[0]


def test_a_bound_is_withheld_where_it_would_break_another_line(world):
    world.publish("kit", {"1.0": "old = 1", "2.0": "new = 1"})
    code = "import kit, sys\nkit.new\nif sys.argv[1:]:\n    kit.old\n"
    found = infer_constraints(world.facts(code), world.situation({"kit": "2.0"}))
    assert lines(found) == []
    assert "kit 1.0 has no kit.new, which train.py:2 needs" in found.notes[0]


@pytest.mark.parametrize("refused", ["kit", "kit<0.10", "kit<1"])
def test_what_was_refused_is_not_offered_again(world, refused):
    world.publish("kit", MEL)
    situation = world.situation({"kit": "0.10.0"}, refused=[refused])
    assert lines(infer_constraints(world.facts(CALLS_MEL), situation)) == []


def test_only_a_line_that_must_run_changes_the_python(world):
    world.publish("kit", {"1.0": "old = 1"}, tag="cp39-cp39-manylinux_2_17_x86_64")
    world.publish("kit", {"2.0": ""}, tag="cp311-cp311-manylinux_2_17_x86_64")
    situation = world.situation({"kit": "2.0"})
    found = infer_constraints(world.facts("from kit import old"), situation)
    assert (lines(found), found.python[0].specifier) == (["bound kit<2.0"], "<3.10")
    optional = world.facts("import kit, sys\nif sys.argv[1:]:\n    kit.old\n")
    assert not infer_constraints(optional, situation).changes_something


def test_an_undeclared_module_is_installed_by_its_row_and_never_by_its_name(world):
    world.publish("pyyaml", {"6.0": ""}, path="yaml/__init__.py")
    world.publish("lookalike", {"1.0": ""})
    found = infer_constraints(world.facts("import yaml, lookalike"), world.situation({"x": "1"}))
    assert lines(found) == ["require pyyaml"]
    assert [(each.module, each.where) for each in found.unplaced] == [("lookalike", "train.py:1")]
    assert not any("lookalike" in path for path in world.served.requests)


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("README.md", "Run `pip install -U tqdm 'PyPitch>=1'` first.", ["require pypitch"]),
        ("requirements-train.txt", "tqdm\r\npypitch==1.0  # f0\r\n", ["require pypitch"]),
        (
            "README.md",
            "pip install tqdm git+https://a.invalid/b/pitch.git",
            ["require pitch @ git+https://a.invalid/b/pitch.git"],
        ),
        pytest.param("README.md", "pip install git+https://a.invalid/b/pitcher.git", [], id="another-repository"),
        pytest.param("README.md", "We thank pypitch.", [], id="only-named"),
        pytest.param("README.md", "pip install pitch", [], id="lacks-the-module"),
        pytest.param("README.md", "pip install pypitch \\\n -i https://a.invalid", [], id="private"),
    ],
)
def test_the_projects_instructions_can_name_a_distribution(world, file, text, expected):
    world.publish("pypitch", {"1.0": ""}, path="pitch/__init__.py")
    world.publish("pitch", {"1.0": ""}, path="baseball.py")
    facts = world.facts("import pitch")
    (facts.root / file).write_text(text)
    found = infer_constraints(facts, world.situation({"x": "1"}))
    assert (lines(found), bool(found.unplaced)) == (expected, not expected)


def test_a_row_that_the_files_contradict_installs_nothing(world):
    world.publish("pyyaml", {"6.0": ""}, path="something_else.py")
    found = infer_constraints(world.facts("import yaml"), world.situation())
    assert (lines(found), found.unplaced[0].module) == ([], "yaml")


@pytest.mark.parametrize(
    "declared",
    ["opencv-python", "my-vision", "cv2-fork @ https://example.invalid/fork.zip"],
    ids=["another-of-its-row", "seen-in-its-files", "from-a-url"],
)
def test_a_module_that_a_declared_package_brings_is_left_alone(world, declared):
    world.publish("my-vision", {"1.0": ""}, path="cv2/__init__.py")
    found = infer_constraints(world.facts("import cv2"), world.situation(declared=[declared]))
    assert (lines(found), found.unplaced) == ([], ())


def test_a_private_package_is_not_looked_for_on_the_public_index(world):
    world.publish("kit", MEL)
    [declared] = world.situation(declared=["kit"]).constraints
    private = replace(declared, index="https://corp.invalid/simple")
    situation = world.situation({"kit": "0.10.0"}, constraints=[private])
    assert lines(infer_constraints(world.facts(CALLS_MEL), situation)) == []
    assert world.served.requests == []


def test_an_index_that_fails_is_a_note_and_rows_still_apply(world):
    world.served.faults["/"] = 500
    found = infer_constraints(world.facts(CALLS_MEL + "import yaml"), world.situation({"kit": "1"}))
    assert lines(found) == ["require pyyaml"]
    assert "could not all be looked up" in found.notes[0]


WRITES_IMAGES = "from torch.utils.tensorboard import SummaryWriter\nSummaryWriter().add_image(1)\n"


@pytest.mark.parametrize(
    ("code", "versions", "expected"),
    [
        ("", {"tensorboard": "2.3.0", "protobuf": "5.0"}, ["bound protobuf<3.21"]),
        ("", {"tensorboard": "2.12.0", "protobuf": "5.0"}, []),
        ("", {"tensorboard": "2.3.0", "protobuf": "3.20.3"}, []),
        ("", {"torch": "2.2.2+cu121", "numpy": "2.1"}, ["bound numpy<2"]),
        ("", {"torch": "2.3.0", "numpy": "2.1"}, []),
        ("", {"pyarrow": "26.0.0", "numpy": "1.26.4"}, ["bound pyarrow<26"]),
        ("", {"pyarrow": "26.0.0", "numpy": "2.1"}, []),
        ("", {"pandas": "2.0.3", "numpy": "2.1"}, ["bound numpy<2"]),
        ("", {"librosa": "0.9.2", "setuptools": "82.0.1"}, ["require setuptools<82"]),
        ("", {"librosa": "0.9.2", "setuptools": "80.0"}, []),
        ("import numpy as np\nnp.float", {"numpy": "1.26.4"}, ["bound numpy<1.24"]),
        ("import numpy as np\nnp.float32", {"numpy": "1.26.4"}, []),
        ("input().canvas.tostring_rgb()", {"matplotlib": "3.10.0"}, ["bound matplotlib<3.10"]),
        (WRITES_IMAGES, {"torch": "2.8.0"}, ["require tensorboard", "require pillow"]),
    ],
)
def test_rules_need_no_index(world, code, versions, expected):
    situation = world.situation(versions, lookup=None)
    assert lines(infer_constraints(world.facts(code), situation)) == expected


@pytest.mark.parametrize(
    ("code", "also", "expected"),
    [
        pytest.param("import phonemizer\nphonemizer.phonemize('a')", {}, ["espeak-ng"], id="called"),
        pytest.param("import phonemizer", {}, [], id="only-imported"),
        pytest.param("import phonemizer\nphonemizer.phonemize('a')", {"espeakng-loader": "1"}, [], id="bundled"),
        pytest.param("import subprocess\nsubprocess.run(['sox', 'a'])", {}, ["sox"], id="started"),
    ],
)
def test_programs(world, code, also, expected):
    situation = world.situation({"phonemizer": "3.3", **also}, lookup=None)
    assert [need.id for need in infer_constraints(world.facts(code), situation).programs] == expected


@pytest.mark.parametrize(("torchaudio", "expected"), [("2.0.1", []), ("2.1.0", ["libsox"])])
def test_sox_effects_need_the_systems_library_from_torchaudio_2_1(world, torchaudio, expected):
    facts = world.facts("import torchaudio\ntorchaudio.sox_effects.apply_effects_tensor(1)")
    situation = world.situation({"torchaudio": torchaudio}, lookup=None)
    assert [need.id for need in infer_constraints(facts, situation).programs] == expected


@pytest.mark.parametrize(("year", "expected"), [(2024, ["bound lightning<2.6"]), (2026, [])])
def test_a_rule_for_old_code_spares_new_code(world, year, expected):
    versions, date = {"torch": "2.8.0", "lightning": "2.6.1"}, datetime.date(year, 1, 1)
    facts = world.facts("input().save_hyperparameters()")
    assert lines(infer_constraints(facts, world.situation(versions, lookup=None, date=date))) == expected


def team(folder, text):
    (folder / "packages").mkdir(exist_ok=True)
    (folder / "packages/team.toml").write_text(f'format = 1\n{text}\nevidence = "measured"\nsource = "us"')
    return Matrix([folder])


def test_a_teams_row_holds_over_ours(tmp_path):
    matrix = team(tmp_path, '[[modules]]\nprovided_by = { cv2 = "Corp_CV" }')
    assert distribution_of(matrix, "cv2.dnn") == "corp-cv"
    assert distribution_of(matrix, "google.protobuf.message") == "protobuf"
    assert distribution_of(matrix, "google") is None


def test_the_example_of_the_docs_takes_effect(world, tmp_path):
    page = (ROOT / "docs/inferring.md").read_text(encoding="utf-8")
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages/ours.toml").write_text(page.split("```toml")[1].split("```")[0])
    versions = {"corp-audio-tools": "1.5", "numba": "0.60.0"}
    situation = world.situation(versions, matrix=Matrix([tmp_path]), lookup=None)
    [bound] = infer_constraints(None, situation).constraints
    assert bound.reason == "corp-audio-tools 1.5 gives wrong pitches with numba 0.60"
    assert all(f"`{key}`" in page for key in Rule.__struct_fields__)


@pytest.mark.parametrize("keys", ['packages = { a = "" }', 'bound = ["a<1"]', 'uses = ["a"]\nrequire = ["-e ."]'])
def test_a_rule_that_could_not_work_is_refused(tmp_path, keys):
    with pytest.raises(InputError, match="not a valid matrix file"):
        package_rows(team(tmp_path, f'[[rule]]\nid = "x"\nreason = "y"\n{keys}'))


def test_every_program_of_a_rule_has_its_row(world):
    situation = world.situation()
    known = {row.id for row in situation.matrix.rows.prerequisite}
    assert {program for rule in situation.rows.rules for program in rule.programs} <= known


def test_the_tool_finds_a_wrong_row(world, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    world.publish("pyyaml", {"6.0": ""}, path="yaml/__init__.py")
    world.publish("scikit-learn", {"1.0": ""}, path="other/__init__.py")
    assert modules.main(["yaml", "sklearn", "--index", f"{world.served.url}/s"]) == 1
    assert capsys.readouterr().out == "sklearn in scikit-learn: wrong\n1 of 2 confirmed\n"
