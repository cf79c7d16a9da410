"""A message that comes without its traceback still gets all that it shows."""

import pytest
from support import MATRIX

from vmatrix.diagnose import Diagnoser

DIAGNOSER = Diagnoser(MATRIX)
POOL = "HTTPConnectionPool(host='{}', port=8020): {}".format
REFUSED = "Max retries exceeded with url: /tts (Caused by [Errno 111] Connection refused)"
FRAME = '  File "/w/{}", line 7, in build\n    {}\n{}'.format


def invalid(path):
    return f"OSError: {OSError(22, 'Invalid argument', path)}"


@pytest.mark.parametrize(
    ("log", "cause", "said"),
    [
        ("Failed: 'Choir' object has no attribute 'sing'", "package-mismatch", "Choir.sing"),
        ("Failed: load() missing 1 required positional argument: 'rate'", "package-mismatch", "pass 'rate'"),
        ("name 'np' is not defined", "project-bug", "import numpy as np"),
        ("TypeError: 'NoneType' object is not subscriptable", "value-missing", "load the model"),
        (repr(FileNotFoundError(2, "No such file or directory")), "file-missing", "PATH"),
        ("dyld[1]: Library not loaded: @rpath/libchoir.2.dylib", "system-library-missing", "libchoir,"),
        (POOL("127.0.0.1", "Read timed out."), "server-failed", "timeout"),
        ("TypeError: 'NoneType' object is not callable", "module-missing", "optional import"),
        ("HTTP Error 502: Bad Gateway", "server-failed", "proxy"),
        ("RuntimeError: PassManager::run failed", "compile-failed", "Triton"),
        ("No module named 'vllm._C'", "package-damaged", "WSL"),
    ],
)
def test_two_causes_remain(log, cause, said):
    (finding,) = DIAGNOSER.read(log).findings
    assert finding.cause == cause
    assert said in f"{finding.problem} {finding.fix}"
    assert finding.undecided


@pytest.mark.parametrize(
    ("log", "cause", "said"),
    [
        ("Job failed: " + repr(ModuleNotFoundError("No module named 'yaml'")), "module-missing", "pyyaml"),
        ("FileNotFoundError(2, 'No such file')\nfull_key: data.train", "file-missing", "under data.train"),
        ("RuntimeError: Model not found:\nmodels/G_0.pth", "model-file-missing", "models/G_0.pth"),
        (
            "RuntimeError: no output\nstderr:\npython: can't open file 'w/a.py': [Errno 2] No such file",
            "checkout-incomplete",
            "w/a.py",
        ),
        (invalid("D:\\clips\audio.wav"), "path-malformed", "raw string"),
        (invalid("D:\\clips\take.wav"), "path-malformed", "raw string"),
        (invalid("clips/a.wav\n"), "path-malformed", ".strip()"),
        (invalid("\u202aD:\\a.wav"), "path-malformed", "invisible"),
        (invalid('"D:\\a.wav"'), "path-malformed", "Quotes"),
        (invalid("D:\\out\\12:30.wav"), "path-malformed", "holds :"),
        (r"[Errno 2] No such file or directory: 'D:\temp\take.wav'", "file-missing", "take.wav"),
        ("Assertion error: torch not compiled with cuda", "wrong-torch-build", "without support"),
        ("Steps : 40, Gen Loss Total :  nan, s/b : 0.4", "loss-nan", "learning rate"),
        ("zsh: no matches found: choir[all]", "wrong-usage", "'choir[all]'"),
        (POOL("localhost", REFUSED), "server-failed", "port 8020"),
        (POOL("example.org", REFUSED), "network-failed", "proxy"),
        ('422 {"loc":["body","voice"],"msg":"Field required"}', "wrong-usage", "Send voice"),
        ("Using Python 3.10 at: venv x Failed to build choir==1.0", "sdist-build-failed", "choir 1.0"),
        ("No module named 'paddle'", "module-missing", "Install paddlepaddle"),
        ("No module named 'orpheus_tts'", "module-missing", "Install orpheus-speech"),
        (
            FRAME("a.py", "big_npy[ix]", "IndexError: index -1 is out of bounds for axis 0 with size 0"),
            "checkpoint-mismatch",
            "added_",
        ),
        (
            FRAME("preprocess.py", "if len(f0):", "UnboundLocalError: local variable 'f0' referenced"),
            "dataset-incomplete",
            "alignment",
        ),
        ("OSError: [Errno 23] Too many open files in system", "too-many-open-files", "ulimit does not help"),
        ("OSError: [Errno 24] Too many open files", "too-many-open-files", "Raise the limit"),
        (FRAME("a.py", "exit()", "NameError: name 'exit' is not defined"), "project-bug", "earlier fault"),
        ("w/a.py\", line 7, in f\n    spk2id[name]\nKeyError: 'ann'", "speaker-unknown", "'ann'"),
    ],
)
def test_the_message_gives_the_step(log, cause, said):
    (finding,) = DIAGNOSER.read(log).findings
    assert finding.cause == cause
    assert said in f"{finding.problem} {finding.fix}"


@pytest.mark.parametrize(
    "log",
    [
        "    raise FileNotFoundError('models/G_0.pth not found')",
        "    error = FileNotFoundError(2, 'No such file or directory')",
        "AttributeError: 'list' object has no attribute 'values'",
        "RuntimeError: out of tune\nThe optional file notes/a.txt was not found",
        "OSError: [Errno 22] Invalid argument",
        invalid("D:\\test\\new.wav"),
        "search: no matches found: tenor",
        "loss value: nanoseconds are not logged",
        "status code 5021",
        "RuntimeError: Could not find an implementation for Erf(9) node with name '/encoder/act/Erf'",
        'RuntimeError: failed at "/build/aten/Pool.cpp":263, unable to open the pool',
        "load old checkpoint failed...",
    ],
)
def test_a_message_that_shows_no_cause_stays_unknown(log):
    assert DIAGNOSER.read(log).findings == ()
