"""Failures that no signature knows are explained by their structure, from the log alone."""

import pytest
from support import MATRIX

from vmatrix.diagnose import Diagnoser

DIAGNOSER = Diagnoser(MATRIX)
SITE = "/w/env/lib/python3.11/site-packages"
NO_MODULE = "ModuleNotFoundError: No module named '{}'".format
NO_FILE = "FileNotFoundError: [Errno 2] No such file or directory: '{}'".format


def trace(error, *frames):
    """Each frame is "file function code"."""
    lines = ["Traceback (most recent call last):"]
    for frame in frames or ["/w/voice/train.py <module> main()"]:
        file, function, code = frame.split(" ", 2)
        lines += [f'  File "{file}", line 12, in {function}', f"    {code}"]
    return "\n".join([*lines, error])


def first(log):
    return DIAGNOSER.read(log).findings[0]


@pytest.mark.parametrize(
    ("module", "distribution"), [("yaml", "pyyaml"), ("dotenv", "python-dotenv"), ("google.protobuf", "protobuf")]
)
def test_a_module_is_installed_under_its_distributions_name(module, distribution):
    finding = first(trace(NO_MODULE(module)))
    assert (finding.cause, finding.commands) == ("module-missing", (f"python -m pip install {distribution}",))


@pytest.mark.parametrize("module", ["choir_tools", "utils", "choir.tools"])
def test_nothing_is_installed_on_a_guess(module):
    finding = first(trace(NO_MODULE(module)))
    assert finding.remedy.install == ()
    assert not any("install" in command for command in finding.commands)


def test_two_causes_are_undecided_with_the_command_that_tells():
    finding = first(trace(NO_MODULE("choir_tools")))
    assert finding.commands == ("vmatrix diagnose train.log --project .",)
    assert finding.commands[0] in finding.undecided


def test_the_projects_own_folder_is_put_on_the_path():
    finding = first(trace(NO_MODULE("choir"), "/w/Choir-App/choir/bin/train.py <module> import choir"))
    assert (finding.kind, finding.commands) == ("project", ("export PYTHONPATH=/w/Choir-App",))


def test_a_clone_named_like_a_library_still_needs_the_library():
    assert first(trace(NO_MODULE("librosa"), "/w/librosa/demo.py <module> import librosa")).remedy.install == (
        "librosa",
    )


@pytest.mark.parametrize(
    ("log", "cause", "kind", "said"),
    [
        (trace(NO_MODULE("choir.tts") + "; 'choir' is not a package"), "module-shadowed", "project", "choir.py"),
        (
            trace("AttributeError: module 'numpy' has no attribute 'int'", "/w/numpy.py <module> numpy.int"),
            "module-shadowed",
            "project",
            "/w/numpy.py",
        ),
        (
            trace(f"ImportError: cannot import name 'plot' from 'utils' ({SITE}/utils/__init__.py)"),
            "module-shadowed-by-package",
            "environment",
            "Uninstall",
        ),
        (
            trace("ImportError: cannot import name 'plot' from 'utils' (/w/voice/utils.py)"),
            "checkout-incomplete",
            "project",
            "utils.plot",
        ),
        (trace(NO_MODULE("scipy.signal._old")), "package-mismatch", "environment", "scipy.signal._old"),
        (trace(NO_MODULE("pydantic._pydantic_core")), "package-damaged", "environment", "Reinstall pydantic"),
        (
            trace("TypeError: sing() got an unexpected keyword argument 'a'", "/w/a.py f sf.sing(a=1)"),
            "package-mismatch",
            "environment",
            "soundfile lacks the argument a",
        ),
        (trace(NO_FILE("models/G_0.pth")), "model-file-missing", "project", "models/G_0.pth"),
        (
            trace(NO_MODULE("fish_choir"), "/w/Fish-Choir-main/tools/a.py f x"),
            "import-path",
            "project",
            "Fish-Choir-main",
        ),
        (trace(NO_MODULE("cosyvoice")), "module-missing", "environment", "clone"),
        (
            trace("ImportError: cannot import name 'A' from 'choir' (unknown location)"),
            "import-path",
            "project",
            "__init__",
        ),
        (trace("RuntimeError: Please install `soundfile` first"), "module-missing", "environment", "Install soundfile"),
        (trace("ValueError: invalid literal", "/w/a.py f int(sys.argv[2])"), "wrong-usage", "project", "space"),
        (trace("RecursionError: deep", "/w/a.py __getitem__ self[i + 1]"), "dataset-empty", "project", "shorter"),
        (
            trace(
                "TypeError: url() got an unexpected keyword argument 'a'",
                "/w/a.py f url()",
                f"{SITE}/choir/a.py inner f()",
            ),
            "package-mismatch",
            "environment",
            "choir lacks the argument a of url(), which the project uses",
        ),
        (
            trace("TypeError: url() got an unexpected keyword argument 'a'", "/w/a.py f self.url(a=1)"),
            "project-bug",
            "project",
            "/w/a.py:12",
        ),
        (trace("RuntimeError: sing(): expected a tensor of odd dimension"), "tensor-refused", "project", "train.py:12"),
        (trace(NO_FILE("/data/a.wav")), "file-missing", "project", "clip"),
        (trace(NO_FILE("logs/a/filelist.txt")), "file-missing", "project", "earlier step"),
        (
            "python3: can't open file '/w/a.py': [Errno 2] No such file or directory",
            "checkout-incomplete",
            "project",
            "a.py",
        ),
        (
            trace(NO_FILE("sox"), "/w/a.py f run()", "/usr/lib/python3.11/subprocess.py _execute_child raise"),
            "program-missing",
            "environment",
            "sox",
        ),
        (
            "Loading w/._voice.ckpt\n" + trace("_pickle.UnpicklingError: Weights only load failed."),
            "macos-metadata-file",
            "project",
            "._voice.ckpt",
        ),
        (trace("ZeroDivisionError: division by zero", "/w/a.py f x / len(y)"), "dataset-empty", "project", "no items"),
        (trace("UnboundLocalError: local variable 'loss_g' referenced"), "dataset-empty", "project", "no batch"),
        (trace("AttributeError: 'HParams' object has no attribute 'hop'"), "config-key-missing", "project", "Add hop"),
        (trace("KeyError: 'x'", "/w/text/a.py f _symbol_to_id[s]"), "symbol-unknown", "project", "'x'"),
        (
            trace("ValueError: not enough values to unpack", "/w/a.py f a, b = line.split('|')"),
            "file-list-malformed",
            "project",
            "fields",
        ),
        (trace("NameError: name 'x' is not defined"), "project-bug", "project", "/w/voice/train.py:12"),
        (trace("SyntaxError: invalid syntax", "/w/a.py f match voice:"), "python-mismatch", "environment", "3.10"),
        (
            trace("ValueError: odd", "/w/a.py <module> import choir", f"{SITE}/choir/__init__.py <module> setup()"),
            "package-mismatch",
            "environment",
            "as it is imported",
        ),
        (
            "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n"
            f'  File "{SITE}/faiss/a.py", line 3 in search\n  File "/w/a.py", line 1 in <module>',
            "native-crash",
            "environment",
            "faiss.a:3",
        ),
    ],
)
def test_the_structure_names_the_cause(log, cause, kind, said):
    finding = first(log)
    assert (finding.cause, finding.kind) == (cause, kind)
    assert said in f"{finding.problem} {finding.fix}"
    assert ("will help" in finding.fix or "will not help" in finding.fix) == (kind == "project")


def test_an_error_that_its_handler_expects_is_not_the_root():
    chained = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    no_resume = trace("IndexError: list index out of range", "/w/utils.py latest_checkpoint_path x = f_list[-1]")
    assert first(no_resume + chained + trace(NO_FILE("pretrained/G.pth"))).cause == "model-file-missing"
    assert first(no_resume).cause == "model-file-missing"


@pytest.mark.parametrize(
    "log",
    [
        "ERROR: Package 'choir' requires a different Python: 3.12.1 not in '<3.10,>=3.7'",
        "ERROR: Ignored the following versions: 1.0 Requires-Python >=3.7,<3.10; 2.0 Requires-Python >=3.13\n"
        "ERROR: No matching distribution found for choir==1.0",
    ],
)
def test_the_python_that_a_release_needs_is_read_from_the_log(log):
    assert first(log).commands == ("uv venv --seed --python 3.9 .venv-3.9",)


def test_a_handlers_error_does_not_hide_the_first():
    chained = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    log = trace(NO_FILE("a.wav")) + chained + trace(NO_MODULE("rich"))
    assert [finding.cause for finding in DIAGNOSER.read(log).findings] == ["file-missing"]


@pytest.mark.parametrize(
    "log",
    [
        trace("RuntimeError: the choir is out of tune"),
        trace("RuntimeError: this backend has no tensor of that dtype"),
        trace("KeyError: 'a'", "/w/a.py f choir.sing()", f"{SITE}/choir/a.py sing table[key]"),
    ],
)
def test_what_the_structure_does_not_show_stays_unknown(log):
    assert DIAGNOSER.read(log).findings == ()


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("ERROR: Failed building wheel for pyworld", ["pyworld has no wheel", "compiler"]),
        (
            "a.c:1: fatal error: tune.h: No such file or directory\nERROR: Failed building wheel for a1",
            ["a1", "tune.h"],
        ),
        (
            "Using cached choir-1.2.tar.gz (9 kB)\nerror: Microsoft Visual C++ 14.0 or greater is required.\n"
            "error: metadata-generation-failed",
            ["choir 1.2", "Visual Studio"],
        ),
        (
            "x Failed to build `choir==1.2`\n" + trace(NO_MODULE("pybind11"), "<string> <module> import pybind11"),
            ["choir 1.2", "imports pybind11", "--no-build-isolation"],
        ),
    ],
)
def test_a_failed_build_names_the_package_and_what_it_lacked(log, said):
    (finding,) = DIAGNOSER.read(log).findings
    assert finding.cause == "sdist-build-failed"
    assert [words for words in said if words not in f"{finding.problem} {finding.fix}"] == []


def test_a_damaged_torch_is_removed_before_it_is_installed_again():
    commands = first(trace(NO_MODULE("torch._C"))).commands
    assert commands == ("python -m pip uninstall --yes torch", "vmatrix resolve")


def test_among_thousands_of_errors_the_first_and_the_last_are_read():
    log = trace(NO_FILE("a.wav")) + "\nKeyError: 'a'" * 5000 + "\n" + trace(NO_MODULE("yaml"))
    found = [(finding.cause, finding.line_number) for finding in DIAGNOSER.read(log).findings]
    assert found == [("file-missing", 4), ("module-missing", 5008)]


NONE = "AttributeError: 'NoneType' object has no attribute '{}'".format
UNDEFINED = "NameError: name '{}' is not defined".format
UNPACK = "ValueError: not enough values to unpack (expected 3, got 2)"


@pytest.mark.parametrize(
    ("error", "frame", "cause", "said"),
    [
        (NONE("to"), "/w/a.py f self.model.to(d)", "value-missing", "self.model is None, so no model"),
        (NONE("shape"), "/w/a.py f n = clip.shape[0]", "value-missing", "clip is None where"),
        (NONE("group"), "/w/a.py f m.group(1)", "value-missing", "pattern"),
        (UNDEFINED("net_g"), "/w/a.py f net_g(x)", "value-missing", "no model is loaded"),
        (UNDEFINED("np"), "/w/a.py f np.ones(1)", "project-bug", "import numpy as np"),
        (UNDEFINED("np"), "<ipython-input-3-a> f np.ones(1)", "project-bug", "cells above"),
        ("IndexError: string index out of range", "/w/a.py f prompt[-1]", "value-missing", "prompt is empty"),
        ("IndexError: list index out of range", "/w/a.py f t = cols[2]", "file-list-malformed", "fields"),
        (UNPACK, "/w/a.py f a, b, c = name.split('/')", "wrong-usage", "name has another number"),
        ("KeyError: 'ann'", "/w/a.py f spk2id[name]", "speaker-unknown", "'ann'"),
        ("KeyError: 'hop'", "/w/a.py f config['hop']", "config-key-missing", "Add 'hop'"),
        ("KeyError: 'generator'", "/w/a.py f g['generator']", "checkpoint-mismatch", "'generator'"),
        ("AssertionError", "/w/a.py load_checkpoint assert os.path.isfile(p)", "model-file-missing", "README"),
        ("AssertionError", "/w/a.py f assert os.path.exists(ref)", "file-missing", "ref does not exist"),
        ("AssertionError", "/w/a.py f assert hop % 2 == 0", "check-failed", "needs hop % 2 == 0"),
        ("OSError: the clip must be 3 s", "/w/a.py f raise OSError(m)", "check-failed", "must be 3 s"),
        (
            "TypeError: Voice.__init__() got an unexpected keyword argument 'hop'",
            "/w/a.py f Voice(**hps.model)",
            "config-mismatch",
            "take hop out",
        ),
        (
            "TypeError: sing() missing 1 required positional argument: 'c'",
            "/w/a.py f sing()",
            "project-bug",
            "pass 'c'",
        ),
        ("TypeError: 'float' object cannot be interpreted as an integer", "/w/a.py f x", "project-bug", "int()"),
        ("json.decoder.JSONDecodeError: Expecting value", "/w/a.py f json.load(f)", "config-mismatch", "empty"),
        ("ImportError: Choir not available", "/w/a.py f raise E", "module-missing", "hid the reason"),
    ],
)
def test_the_answer_names_the_value_and_the_step(error, frame, cause, said):
    finding = first(trace(error, frame))
    assert finding.cause == cause
    assert said in f"{finding.problem} {finding.fix}"


@pytest.mark.parametrize(
    "frames",
    [
        ["/w/a.py f load()", f"{SITE}/TTS/formatters.py read a, b, c = line.split('|')"],
        ["/w/env/bin/choir <module> main()", f"{SITE}/choir/data.py read a, b, c = line.split('|')"],
    ],
    ids=["known", "started"],
)
def test_an_installed_projects_data_fault_is_named(frames):
    assert first(trace(UNPACK, *frames)).cause == "file-list-malformed"


@pytest.mark.parametrize("script", ["/w/a.py", "/w/env/bin/accelerate"])
def test_a_library_or_a_launcher_is_not_the_project(script):
    log = trace(UNPACK, f"{script} f main()", f"{SITE}/accelerate/a.py read a, b, c = line.split('|')")
    assert DIAGNOSER.read(log).findings == ()


def test_an_installed_projects_slip_is_not_the_users_to_mend():
    finding = first(trace("IndexError: tuple index out of range", "/w/a.py f go()", f"{SITE}/f5_tts/a.py go x[2]"))
    assert (finding.cause, finding.kind) == ("package-bug", "environment")
    assert "update f5-tts" in finding.fix
    assert finding.frame.file == "/w/a.py"
    assert finding.undecided


def test_a_librarys_check_is_passed_on_only_if_it_says_what_it_wants():
    frames = "/w/a.py f choir.sing()", f"{SITE}/choir/a.py sing raise ValueError(m)"
    assert first(trace("ValueError: hop must be even", *frames)).cause == "argument-refused"
    assert DIAGNOSER.read(trace("ValueError: it failed", *frames)).findings == ()


def test_frames_that_follow_their_exception_are_its_own():
    finding = first(NONE("read") + '\nTraceback:\nFile "/w/page.py", line 3, in speak\nclip.read()\n')
    assert (finding.frame.where, finding.problem[:12]) == ("/w/page.py:3", "clip is None")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("AttributeError: 'Svc' object has no attribute 'hubert_model'", "value-missing"),
        ("ValueError: the clip must be loud", "check-failed"),
    ],
)
def test_a_traceback_without_its_code_is_still_read(error, cause):
    assert first(f'File "/w/a.py", line 3, in sing\n{error}').cause == cause


def test_an_import_that_a_library_only_tries_is_no_failure():
    log = "Could not load it due to:\nModuleNotFoundError(\"No module named 'faiss.swigfaiss_avx2'\")"
    assert DIAGNOSER.read(log).findings == ()


def test_an_empty_string_that_is_no_text_is_not_blamed_on_the_text():
    assert first(trace("IndexError: string index out of range", "/w/a.py f pair[1]")).cause == "project-bug"


def test_a_program_that_a_wrapper_could_not_start_is_not_a_data_file():
    finding = first("Exception while running subprocess: [Errno 2] No such file or directory: 'choir'")
    assert finding.cause == "program-missing"


def test_a_path_in_place_of_an_object_is_not_the_installed_projects_bug():
    frames = "/w/a.py f voice.say()", f"{SITE}/piper/voice.py say self.config.rate"
    assert first(trace("AttributeError: 'str' object has no attribute 'rate'", *frames)).cause == "wrong-usage"


def test_a_missing_compiled_part_may_never_have_been_built():
    assert "no wheel for this system" in first(trace(NO_MODULE("pydantic._pydantic_core"))).undecided
