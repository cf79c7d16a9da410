"""The index, the environment and the project's files settle what a log leaves open."""

from pathlib import Path

import pytest
from loopback import serving
from support import ROOT, fake_environment

pytestmark = pytest.mark.slow  # each makes an index, and many an environment
TRACE = 'Traceback (most recent call last):\n  File "/elsewhere/voice/{}", line 1, in <module>\n'.format
NO_MODULE = "ModuleNotFoundError: No module named '{}'".format


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    with serving(tmp_path / "served") as index:
        for variable in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(variable, f"{index.url}/simple")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield index


@pytest.fixture
def first(cli):
    def diagnose(log, *flags):
        Path("train.log").write_text(log)
        return cli("diagnose", "train.log", *flags, "--json").json["findings"][0]

    return diagnose


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def environment(requires=None, **packages):
    site = next(fake_environment(Path("env").absolute(), **packages).glob("[Ll]ib/**/site-packages"))
    for name in packages:
        info = next(site.glob(f"{name}-*.dist-info"))
        (info / "top_level.txt").write_text(name)
        if requires and name in requires:
            (info / "METADATA").write_text((info / "METADATA").read_text() + f"Requires-Dist: {requires[name]}\n")
    return "--python", "env"


@pytest.mark.parametrize(
    ("error", "cause", "requirement"),
    [
        ("ImportError: cannot import name 'old' from 'einops'", "package-too-new", "einops<2.0"),
        ("AttributeError: module 'einops' has no attribute 'new'", "package-too-old", "einops>=3.0"),
        (NO_MODULE("einops.gone"), "package-too-new", "einops<2.0"),
        (
            "    einops.pack(fast=1)\nTypeError: pack() got an unexpected keyword argument 'fast'",
            "package-too-new",
            "einops<3.0",
        ),
    ],
)
def test_the_index_says_which_releases_have_a_name(served, first, error, cause, requirement):
    module = "einops/__init__.py"
    served.add("simple", "einops", "1.0", files={module: "old = 1\ndef pack(fast): ...", "einops/gone.py": ""})
    served.add("simple", "einops", "2.0", files={module: "def pack(fast): ..."})
    served.add("simple", "einops", "3.0", files={module: "new = 1\ndef pack(): ..."})
    offline = first(TRACE("a.py") + error, "--offline")
    assert (served.requests, "einops" in offline["problem"], bool(offline["undecided"])) == ([], True, True)
    finding = first(TRACE("a.py") + error)
    assert (finding["cause"], finding["remedy"]["install"], finding["undecided"]) == (cause, [requirement], None)


@pytest.mark.parametrize(("name", "cause"), [("pack", "package-damaged"), ("pakc", "name-never-released")])
def test_a_name_that_every_release_has_or_none_is_no_matter_of_versions(served, first, name, cause):
    for version in ("1.0", "2.0"):
        served.add("simple", "einops", version, files={"einops/__init__.py": "def pack(): ..."})
    finding = first(TRACE("a.py") + f"AttributeError: module 'einops' has no attribute '{name}'")
    assert (finding["cause"], finding["remedy"]["install"]) == (cause, [])


def test_a_release_whose_files_do_not_tell_is_not_said_to_take_an_argument(served, first):
    releases = {"1.0": "def pack(): ...", "2.0": "def pack(fast): ...", "3.0": "from _compiled import pack"}
    for version, code in releases.items():
        served.add("simple", "einops", version, files={"einops/__init__.py": code})
    error = "    einops.pack(fast=1)\nTypeError: pack() got an unexpected keyword argument 'fast'"
    finding = first(TRACE("a.py") + error)
    assert (finding["cause"], finding["remedy"]["install"]) == ("package-mismatch", [])
    assert "too new or too old" in finding["undecided"]


def test_a_cure_that_needs_another_python_is_installed_there(served, first):
    served.add("simple", "einops", "1.0", python="<3.10", files={"einops/__init__.py": "old = 1"})
    served.add("simple", "einops", "2.0", files={"einops/__init__.py": ""})
    finding = first("ImportError: cannot import name 'old' from 'einops'", "--python", "3.12")
    assert finding["commands"] == [
        "uv venv --seed --python 3.9 .venv-3.9",
        ".venv-3.9/bin/python -m pip install 'einops<2.0'",
    ]


def test_an_index_that_fails_leaves_what_the_log_shows(served, first):
    served.faults["einops"] = 403
    assert "einops.old" in first("ImportError: cannot import name 'old' from 'einops'")["problem"]


@pytest.mark.parametrize(
    "log",
    [
        "ERROR: No matching distribution found for choir==1.0",
        "cause: Because choir==1.0 has no wheels with a matching Python ABI tag",
        "x Failed to build `choir==1.0`\nThe build backend returned an error",
    ],
)
def test_the_index_says_which_pythons_have_a_wheel(served, first, log):
    for python in ("38", "39"):
        served.add("simple", "choir", "1.0", tag=f"cp{python}-cp{python}-win_amd64")
    served.add("simple", "choir", "1.0", tag="cp311-cp311-linux_x86_64")
    finding = first(log, "--os", "windows", "--python", "3.12")
    assert "Python 3.8 to 3.9 on Windows, and this is 3.12" in finding["problem"]
    assert finding["remedy"]["python"] == "3.9"


def test_the_projects_files_tell_its_own_module_from_a_package(first):
    write({"voice/train.py": "import choir", "voice/third_party/choir/a.py": "", "voice/requirements.txt": "alto==1.2"})
    own = first(TRACE("train.py") + NO_MODULE("choir"), "--project", "voice")
    assert (own["cause"], own["undecided"], own["frame"]["code"]) == ("import-path", None, "import choir")
    assert own["remedy"]["env"] == {"PYTHONPATH": str(Path("voice/third_party").resolve())}
    assert first(TRACE("train.py") + NO_MODULE("alto"), "--project", "voice")["remedy"]["install"] == ["alto==1.2"]


def test_a_project_that_is_a_package_is_installed_in_place(first):
    write({"voice/src/choir/__init__.py": "", "voice/pyproject.toml": '[project]\nname = "choir"\nversion = "1"'})
    assert first(NO_MODULE("choir"), "--project", "voice")["remedy"]["editable"] == [str(Path("voice").resolve())]


def test_a_file_beside_the_script_shadows_a_library(first):
    write({"voice/train.py": "", "voice/librosa.py": ""})
    log = TRACE("train.py") + "AttributeError: module 'librosa' has no attribute 'load'"
    assert first(log, "--project", "voice")["cause"] == "module-shadowed"


def test_a_torchvision_for_another_torch_is_confirmed(first):
    flags = environment({"torchvision": "torch==2.1.0"}, torch="2.3.0", torchvision="0.16.0")
    log = TRACE("a.py") + '  File "/e/site-packages/torchvision/a.py", line 1, in <module>\nRuntimeError: odd'
    finding = first(log, *flags, "--gpu", "none", "--os", "linux")
    assert finding["cause"] == "torchvision-abi-mismatch"
    assert finding["confirmed"] == "torchvision 0.16.0 needs torch==2.1.0, and torch 2.3.0 is installed."
    assert "torchvision==0.18.0" in finding["commands"][-1]


def test_the_environment_confirms_a_cause_or_rules_it_out(first):
    flags = *environment({"choir": "alto<2"}, choir="1.0", alto="2.0", scipy="1.14.0", protobuf="3.20.0"), "--offline"
    frame = '  File "/e/site-packages/choir/a.py", line 1, in f\n'
    clash = first(TRACE("a.py") + frame + "AttributeError: module 'alto' has no attribute 'a'", *flags)
    assert clash["remedy"]["install"] == ["alto<2"]
    assert first("ImportError: cannot import name 'kaiser' from 'scipy.signal'", *flags)["confirmed"].startswith(
        "scipy 1.14"
    )
    assert first(NO_MODULE("alto"), *flags)["cause"] == "wrong-python"
    in_place = "TypeError: Descriptors cannot be created directly.\n" + TRACE("a.py") + NO_MODULE("yaml")
    assert first(in_place, *flags)["cause"] == "module-missing"


def test_commands_go_through_the_lock(first):
    lock = (ROOT / "lockfiles/linux-pypi-2.8.0.lock").read_text()
    write({"voice/vmatrix.lock": lock})
    jit = "AttributeError: module 'torch.jit' has no attribute 'script'"
    assert first(jit, "--project", "voice")["commands"] == [
        "vmatrix setup --project voice --torch '<2.16.0' --pypi-only"
    ]
    flags = environment(torch="2.8.0")
    write({"env/vmatrix.lock": lock})
    expected = f"vmatrix repair --python {Path('env').absolute()} --log train.log"
    assert first(NO_MODULE("yaml"), *flags)["commands"] == [expected]


def test_an_index_that_offered_nothing_is_suspected_before_the_python(served, first):
    served.add("simple", "choir", "1.0", tag="cp311-cp311-linux_x86_64")
    finding = first(
        "Looking in indexes: https://example.org/versions/\n"
        "ERROR: Could not find a version that satisfies the requirement choir (from versions: none)"
    )
    assert "--index-url" in finding["fix"]
    assert finding["undecided"]
    assert finding["remedy"]["python"] is None


def test_no_other_python_is_advised_where_a_wheel_suits_them_all(served, first):
    served.add("simple", "choir", "1.0", tag="py3-none-win_amd64")
    finding = first("ERROR: No matching distribution found for choir", "--os", "windows")
    assert (finding["remedy"]["python"], "Update pip" in finding["fix"]) == (None, True)


def test_a_name_that_only_a_very_old_release_lacks_is_undecided(served, first):
    for version, text in (("0.1", ""), ("0.2", "pack = 1"), ("2.0", "pack = 1")):
        served.add("simple", "einops", version, files={"einops/__init__.py": text})
    finding = first(TRACE("a.py") + "ImportError: cannot import name 'pack' from 'einops'")
    assert (finding["cause"], "pip show einops" in finding["undecided"]) == ("package-too-old", True)
    assert finding["remedy"]["install"] == []  # einops>=0.2 would change nothing


IN_RESAMPY = (
    'import librosa\n  File "/e/site-packages/resampy/interpn.py", line 73, in <module>\n    @guvectorize(\n'
    "TypeError: guvectorize() missing 1 required positional argument: 'signature'"
)


def test_the_package_that_came_too_late_gives_way_to_one_that_needs_the_old_numba(first):
    flags = environment(librosa="0.7.2", numba="0.48.0", resampy="0.4.3")
    finding = first(TRACE("train.py") + IN_RESAMPY, *flags)
    assert (finding["remedy"]["install"], finding["undecided"]) == (["resampy<0.3"], None)


def test_a_bound_on_a_package_that_did_not_fail_is_not_the_cure(first):
    flags = environment(librosa="0.7.2", numba="0.48.0", resampy="0.4.3")
    finding = first(TRACE("train.py") + IN_RESAMPY.replace("resampy", "choir"), *flags)
    assert finding["remedy"]["install"] == []


def test_the_projects_own_pin_settles_a_name_that_torch_lacks(first):
    write({"voice/requirements.txt": "torch==1.7.0\n"})
    log = TRACE("train.py") + "    torch.clip(audio)\nAttributeError: module 'torch' has no attribute 'clip'"
    finding = first(log, *environment(torch="1.6.0"), "--project", "voice", "--offline")
    assert (finding["remedy"]["torch"], finding["undecided"]) == ("==1.7.0", None)
    assert "requirements.txt:1" in finding["fix"]


def test_a_module_that_the_project_takes_from_a_repository(first):
    write({"voice/requirements.txt": "tqdm\ngit+https://git.invalid/ann/choir-align.git\n"})
    finding = first(TRACE("train.py") + NO_MODULE("choir_align"), "--project", "voice", "--offline")
    assert ("requirements.txt:2" in finding["fix"], finding["commands"]) == (True, [])


@pytest.mark.parametrize(
    ("path", "checked"),
    [
        ("/home/ann/corpus/metadata.csv", "/home/ann/corpus is set in conf/data.yaml:2."),
        ("assets/pitch.pt", "README.md:3 speaks of pitch.pt."),
        ("lists/train.txt", "train.txt is there now."),
        ("other/train.txt", "train.txt, which may be another."),
        ("/home/ann/corpus2/a.csv", None),
        ("dataset/lists", None),
    ],
)
def test_the_project_shows_where_a_missing_path_comes_from(first, path, checked):
    write(
        {
            "voice/conf/data.yaml": "rate: 22050\ncorpus: '/home/ann/corpus'\n",
            "voice/README.md": "# Voice\n\nDownload pitch.pt first.\n",
            "voice/lists/train.txt": "a|b\n",
        }
    )
    log = TRACE("train.py") + f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"
    confirmed = first(log, "--project", "voice")["confirmed"]
    assert checked in confirmed if checked else confirmed is None


def test_a_whole_path_that_is_there_now_needs_only_another_start(first):
    write({"voice/clips.txt": "a|b\n"})
    path = Path("voice/clips.txt").resolve()
    log = TRACE("train.py") + f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"
    assert "Start the job again" in first(log, "--project", "voice")["fix"]


@pytest.mark.parametrize(("installer", "is_replaced"), [("pip", True), ("conda", False)])
def test_a_package_that_was_installed_by_its_import_name_is_replaced(first, installer, is_replaced):
    log = TRACE("a.py") + "AttributeError: module 'whisper' has no attribute 'pad_or_trim'"
    flags = environment(whisper="1.1.10")
    (next(Path("env").rglob("whisper-*.dist-info")) / "INSTALLER").write_text(installer)
    remedy = first(log, *flags)["remedy"]
    replaced = (["whisper"], ["openai-whisper"])
    assert (remedy["remove"], remedy["install"]) == (replaced if is_replaced else ([], []))


@pytest.mark.parametrize(("setuptools", "more"), [("84.0.0", ["setuptools<82"]), ("80.0.0", [])])
def test_going_back_brings_what_the_older_release_needs(first, setuptools, more):
    log = TRACE("a.py") + "TypeError: mel() takes 0 positional arguments but 5 were given"
    finding = first(log, "--offline", *environment(librosa="0.11.0", setuptools=setuptools))
    assert finding["remedy"]["install"] == ["librosa<0.10", *more]
    assert "999" not in finding["fix"]


def test_an_index_that_listed_releases_for_other_pythons_is_not_blamed(served, first):
    served.add("simple", "choir", "1.0", python="<3.12")
    log = (
        "Looking in indexes: https://mirror.example/simple\n"
        "ERROR: Ignored the following versions that require a different python version: 1.0 Requires-Python <3.12\n"
        "ERROR: Could not find a version that satisfies the requirement choir==1.0 (from versions: none)\n"
    )
    assert "index's address" not in first(log)["fix"]
    assert "index's address" in first(log.replace("that require a different python version", ""))["fix"]
