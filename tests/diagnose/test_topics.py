"""Failures in a program's own words, the form of a missing path, and logs with no traceback."""

from pathlib import Path

import pytest
from support import MATRIX

from vmatrix.diagnose import Diagnoser
from vmatrix.diagnose.rules import SignatureFile, check_patterns, load_rules

DIAGNOSER = Diagnoser(MATRIX)
SITE = "/w/env/lib/python3.11/site-packages"
OWN = "/w/voice/train.py main"
NO_FILE = "FileNotFoundError: [Errno 2] No such file or directory: '{}'".format
NO_ENGINE = "RuntimeError: {} was unable to find an engine to execute this computation".format
CHILD = "subprocess.CalledProcessError: Command '{}' returned non-zero exit status 1.".format


def trace(error, *frames):
    """Each frame is "file function", with no line of source."""
    lines = ["Traceback (most recent call last):"]
    for frame in frames or [OWN]:
        file, function = frame.split(" ")
        lines.append(f'  File "{file}", line 12, in {function}')
    return "\n".join([*lines, error])


def first(log):
    return DIAGNOSER.read(log).findings[0]


def test_the_bundled_topics_are_sound():
    rules = load_rules(MATRIX)
    kinds = {rule.cause: rule.signature.kind for rule in rules.rules}
    check_patterns(SignatureFile(format=1, topic=rules.topics, slip=rules.slips), Path("bundled"))
    for topic in rules.topics:
        assert kinds.setdefault(topic.cause or topic.id, topic.kind) == topic.kind, topic.id


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("Exception: No choir models found in voices", "model-file-missing"),
        ("RuntimeError: no usable clips remain", "dataset-empty"),
        ("RuntimeError: the vocoder is not loaded yet", "value-missing"),
        ("RuntimeError: sample rate is 8000, but 16000 was set", "sample-rate-mismatch"),
        ("ValueError: checksum of choir.pt does not match", "checkpoint-damaged"),
        ("choir.SetupException: Installation failed", "sdist-build-failed"),
        ("ValueError: Unknown speaker ann", "check-failed"),
        ("OSError: \u97f3\u9891\u592a\u77ed", "stft-clip-too-short"),
        ("RuntimeError: sing(): pitch is on cpu and notes on cuda:0", "device-mismatch"),
        ("ValueError: sing() wants dtype torch.float32", "dtype-mismatch"),
        ("choir.ChoirError: --parts must be even", "check-failed"),
    ],
)
def test_plain_words_name_the_cause_with_or_without_frames(error, cause):
    assert first(trace(error)).cause == first(error).cause == cause


@pytest.mark.parametrize(
    ("error", "frame", "cause"),
    [
        ("RuntimeError: odd", f"{SITE}/torch/serialization.py load", "checkpoint-damaged"),
        ("EOFError", f"{SITE}/audioread/rawread.py __init__", "audio-unreadable"),
        ("KeyError: 'text'", f"{SITE}/pandas/core/indexes/base.py get_loc", "file-list-malformed"),
        ("AssertionError", "/w/voice/text/english.py g2p", "symbol-unknown"),
    ],
)
def test_what_the_code_was_doing_names_the_cause(error, frame, cause):
    assert first(trace(error, OWN, frame)).cause == cause


def test_a_library_that_fails_as_it_is_imported_was_given_no_text():
    log = trace("KeyError: 'a'", OWN, f"{SITE}/inflect/__init__.py <module>", f"{SITE}/inflect/a.py engine")
    assert first(log).cause == "package-mismatch"


def test_a_topic_quotes_the_log_and_never_makes_a_command_of_it():
    finding = first(trace("ValueError: Unknown speaker {where}; rm x"))
    assert "Unknown speaker {where}; rm x" in finding.problem
    assert finding.commands == ()


def test_a_child_is_explained_by_its_program_only_where_its_own_error_is_missing():
    assert first(trace(CHILD(["ffmpeg", "-i", "a"]))).cause == "audio-unreadable"
    assert first(trace(CHILD(["python", "a.py", "ffmpeg"]))).cause == "error-elsewhere"
    both = trace("RuntimeError: out of tune") + "\n" + trace(CHILD(["ffmpeg"]))
    assert DIAGNOSER.read(both).findings == ()


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("run.pl: 2 / 2 failed, log is in exp/a.log", "error-elsewhere"),
        ("copy.sh: no such file data/a/utt2spk", "file-missing"),
        ("[ERROR] no checkpoint found under runs", "model-file-missing"),
    ],
)
def test_a_last_complaint_is_read_where_there_is_no_traceback(log, cause):
    assert first(f"starting\n{log}\n").cause == cause


@pytest.mark.parametrize(
    "log",
    [
        "No checkpoint found, starting from scratch",
        "WARNING: download failed, using the cache",
        "ERROR no checkpoint found\nstep 1 loss=3\nstep 2 loss=2\nstep 3 loss=1",
    ],
)
def test_a_complaint_that_the_job_got_over_is_no_cause(log):
    assert DIAGNOSER.read(log).findings == ()


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (NO_FILE("/path/to/clips/a.wav"), "placeholder"),
        (NO_FILE("~/clips/a.wav"), "in full"),
        (NO_FILE("8/prepare.log"), "without spaces"),
        (NO_FILE("pretrained_models/choir/config.yaml"), "all of the model's files"),
        (NO_FILE("clips\\\\a.wav"), "backslashes"),
        (NO_FILE("/content/drive/MyDrive/a.wav"), "mount"),
        ("NotADirectoryError: [Errno 20] Not a directory: 'clips/a.wav'", "Give the folder"),
        ("RuntimeError: Parent directory runs/a does not exist.", "Create that folder"),
    ],
)
def test_the_form_of_a_missing_path_says_why(error, said):
    finding = first(trace(error))
    assert said in f"{finding.problem} {finding.fix}"


@pytest.mark.parametrize("call", ["GET", "FIND"])
def test_no_engine_is_undecided_until_cudnn_is_named(call):
    finding = first(trace(NO_ENGINE(call)))
    assert (finding.cause, finding.commands) == ("cudnn-no-engine", ("vmatrix certify",))
    assert "batch size" in finding.fix
    named = "Could not load library libcudnn_cnn_train.so.8.\n" + trace(NO_ENGINE(call))
    assert [each.cause for each in DIAGNOSER.read(named).findings] == ["cudnn-mismatch"]


def test_a_name_is_blamed_on_the_checkout_only_where_its_file_is_shown():
    error = "ImportError: cannot import name 'sing' from 'utils'"
    assert first(trace(f"{error} (/w/voice/utils.py)")).cause == "checkout-incomplete"
    finding = first(trace(error))
    assert (finding.cause, finding.commands) == ("import-path", ("python -c 'import utils; print(utils)'",))


def test_a_module_that_a_checkpoint_names_is_not_a_package():
    log = trace("ModuleNotFoundError: No module named 'choir'", OWN, f"{SITE}/torch/serialization.py find_class")
    assert "code that saved it" in first(log).problem


def test_a_namespace_is_named_by_its_members():
    assert "pyannote-audio" in first(trace("ModuleNotFoundError: No module named 'pyannote'")).fix


def test_the_python_that_ran_is_pointed_out():
    bundled = r"D:\Voice\runtime\lib\site-packages\choir\a.py <module>"
    stray = r"C:\Users\a\AppData\Roaming\Python\Python39\site-packages\alto\a.py <module>"
    error = "ModuleNotFoundError: No module named 'yaml'"
    assert r"python.exe in D:\Voice\runtime" in first(trace(error, OWN, bundled)).fix
    assert "PYTHONNOUSERSITE" not in first(trace(error, OWN, bundled)).fix
    assert "PYTHONNOUSERSITE" in first(trace(error, OWN, bundled, stray)).fix


def test_a_syntax_error_whose_line_is_left_out_may_be_the_pythons():
    finding = first(trace("SyntaxError: invalid syntax"))
    assert (finding.cause, bool(finding.undecided)) == ("python-mismatch", True)


def test_a_namesake_is_not_given_the_module_that_it_lacks():
    log = trace("ModuleNotFoundError: No module named 'frontend'", OWN, f"{SITE}/fitz/__init__.py <module>")
    assert first(log).remedy.install == ("pymupdf",)


def test_hydras_first_try_gives_way_to_its_import():
    tried = trace("AttributeError: module 'choir' has no attribute 'alto'", f"{SITE}/hydra/_internal/utils.py _locate")
    chained = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    assert first(tried + chained + trace("ModuleNotFoundError: No module named 'yaml'")).cause == "module-missing"
