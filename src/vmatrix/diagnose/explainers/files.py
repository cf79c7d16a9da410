"""A file that is not there, or is not what its name says."""

import re

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers import mentions
from vmatrix.diagnose.explainers.file_kinds import by_kind
from vmatrix.diagnose.explainers.places import by_form, by_step, is_written, remark_on
from vmatrix.diagnose.failure import Failure, make_frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.infer import distribution_of

_TYPES = ("FileNotFoundError", "NotADirectoryError", "IsADirectoryError")
_SAYS_MISSING = re.compile(
    r"(?i)No such file|\b(?:is not existed|does not|doesn't|do not|not) exists?\b|\bnot found\b"
    r"|\b(?:could not|couldn't|cannot|can't|unable to) (?:find|open|locate)\b|\u4e0d\u5b58\u5728"
    r"|\bfailed to (?:find|open)\b"
)
# What readers say, in the words of a missing file, of one that is damaged or in use.
_IS_THERE = re.compile(r"Invalid data found|superblock|truncated file|signature not found|to lock")
# The names of a graph's layers have slashes too.
_OF_A_LAYER = re.compile(
    r"\bKey \S+ .{0,10}not found|find (?:\w+ ){0,2}(?:kernel|node|binding)\b|\bnode with name\b"
)
# The file is there, and lacks a name.
_NAME_IN_A_FILE = re.compile(
    r"""['"`][\w -]+['"`] (?:\w+ ){0,3}not found in |\bcolumn\b.{0,60}not found in """
)
# Where code says who is speaking: dash's "run.sh: 11: ", Perl's " at a.pl line 5", torch's
# ' at "a.cpp":263', and TensorFlow's "{{function_node ...}}".
_OWN_PLACE = re.compile(
    r"""^\S+: \d+: | at \S+ line \d+.*| at "?\S+\.(?:cc|cpp|cu|h)"?:\d+|\{\{\w*node [^{}]*\}\}"""
)
_QUOTED = re.compile(r"""(?<!\w)['"`\u2018]([^'"`\u2019\n]{1,400})['"`\u2019]""")
_BARE_PATH = re.compile(r"[^\s'\"]*[/\\][^\s'\",:]+|[\w.-]+\.(?:pth?|ckpt|json|ya?ml|wav|txt)\b")
_SYSTEM_SAYS_MISSING = re.compile(r"\[(?:Errno 2|WinError [23])\]")
_RESOURCE_FORK = re.compile(r"[/\\'\" ](\._[^/\\\s'\"]+\.\w{2,11}|\.DS_Store)\b")
_READS_A_FILE = re.compile(
    r"Unpickling|Weights only|PytorchStreamReader|codec can't decode|Error opening|load audio"
    r"|Libsndfile|NoBackend|NotADirectory|magic number|deserializing|pickle|RIFF|Invalid data"
)
_PROGRAMS = (
    "wget",
    "curl",
    "git",
    "aria2c",
    "unzip",
    "nvidia-smi",
    "nvcc",
    "cmake",
    "python",
    "uv",
)
_WHICH_PROGRAM = (
    " The line that calls subprocess names it; in a voice project it is usually ffmpeg, espeak-ng, "
    "sox or git."
)


def resource_fork(case: Case, failure: Failure) -> Explanation | None:
    """Explain a reader that was handed one of the hidden files that macOS adds."""
    text = failure.message if failure.name in _TYPES else ""
    if _READS_A_FILE.search(f"{failure.type} {failure.message}"):
        text = f"{case.lead_up(failure)} {failure.message}"
    found = _RESOURCE_FORK.search(text)
    if not found:
        return None
    return explanation(
        failure,
        Weight.CONFIRMED,
        cause="macos-metadata-file",
        kind="project",
        problem=f"{found[1]} is a hidden file of macOS's own metadata, not a checkpoint or a clip.",
        fix="No package will help. Delete the files named ._* and .DS_Store, and choose the real "
        "file, whose name has no ._ before it.",
    )


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain a path that does not exist, by what kind of file it is."""
    message = _OWN_PLACE.sub("", _line_with_the_path(failure.message))
    is_file_error = failure.name in _TYPES
    if not is_file_error and not _SAYS_MISSING.search(message):
        return None
    if failure.name in ("ImportError", "ModuleNotFoundError", "KeyError", "AttributeError"):
        return None
    if _OF_A_LAYER.search(message) or _IS_THERE.search(message):
        return None
    if not is_file_error and _NAME_IN_A_FILE.search(message):
        return None
    if re.search(r"\.(so|dll|dylib)\b|shared memory object", message):  # no file of the user's
        return None
    path = _path_in(message, quoted_alone=is_file_error)
    if _is_a_program(failure, message, path):
        return _program(failure, path)
    last = failure.frames[-1] if failure.frames else None
    if not path and last and last.package and re.search(r"os error [23]\b", message):
        return _of_a_package(case, failure, last.package)  # compiled code names no path
    if not path and not is_file_error:
        return None

    frame = make_frame(path or "", None, None)
    is_opened_by_code = last is not None or frame.file.endswith(".py")
    if frame.package and is_opened_by_code and not is_written(failure):
        return _of_a_package(case, failure, frame.package)
    advice = (by_form(failure, path) or by_step(case, path)) if path else None
    if advice:
        fix = advice.fix
    else:
        advice = by_kind(failure, path)
        fix = advice.fix + (remark_on(failure, path) if path else "")
    if path and (step := mentions.way_to_it(case.surroundings, failure, path)):
        fix = f"{step} Otherwise: {fix}"
    return explanation(
        failure,
        Weight.REASONED if path else Weight.LIKELY,
        cause=advice.cause,
        kind="project",
        problem=advice.problem,
        fix=fix if advice.undecided else f"No package will help. {fix}",
        undecided=advice.undecided,
        confirmed=mentions.of_path(case.surroundings, path) if path else None,
    )


def _line_with_the_path(message: str) -> str:
    """Take a message's first line, unless the path follows it or a later line quotes the system."""
    first, *later = message.split("\n")
    if _SAYS_MISSING.search(first):
        is_continued = later and first.endswith(":") and _BARE_PATH.search(later[0])
        return f"{first} {later[0]}" if is_continued else first
    for line in later:
        if _SYSTEM_SAYS_MISSING.search(line) and _QUOTED.search(line):
            return line
    return first


def _path_in(message: str, *, quoted_alone: bool) -> str | None:
    if folder := re.match(r"Parent directory (.+) does not exist", message):  # torch.save
        return folder[1]
    for text in _QUOTED.findall(message):
        if not quoted_alone and _SAYS_MISSING.search(text):
            return _path_in(text, quoted_alone=False)  # a server's reply, which is a sentence
        is_code = f"`{text}`" in message  # a command or an option that the message advises
        if (quoted_alone and not is_code) or _BARE_PATH.search(text):
            return str(text).replace("\\\\", "\\")
    _, said, after = message.partition("no such file ")  # a script puts its own name first
    paths = _BARE_PATH.findall(after if said else message)
    # "CPU/GPU" is more often prose, so any other path goes first.
    found = min(paths, key=lambda each: bool(re.fullmatch(r"[A-Z]\w*/[A-Z]\w*", each)), default="")
    if found and "://" not in found:
        return str(found).rstrip(".);").replace("\\\\", "\\")
    return None


def _is_a_program(failure: Failure, message: str, path: str | None) -> bool:
    """Say whether what is missing is a program that the code starts."""
    if failure.frames and failure.frames[-1].function == "_execute_child":
        return True
    if path:
        is_started = "subprocess" in failure.line and re.fullmatch(r"[\w-]+", path)
        return bool(is_started) or path in _PROGRAMS
    # Opening a file gives Errno 2, and any other call on one gives its name.
    return message.startswith("[WinError 2]") and not failure.frames


def _program(failure: Failure, name: str | None) -> Explanation:
    program = f"the program {name}" if name else "a program"
    return explanation(
        failure,
        Weight.REASONED,
        cause="program-missing",
        kind="environment",
        problem=f"The code starts {program}, which is not installed or not on PATH.",
        fix=f"Install it, and open a new terminal.{'' if name else _WHICH_PROGRAM}",
        undecided=None
        if name or failure.frames
        else "The whole traceback shows whether it is one.",
    )


def _of_a_package(case: Case, failure: Failure, module: str) -> Explanation:
    distribution = distribution_of(case.matrix, module)
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-damaged",
        kind="environment",
        problem=f"A file that the installed {module} opens is missing, most likely one of its own.",
        fix=f"Reinstall {distribution or module}. If it downloads that file as it first runs, or "
        "is a project that only works from its clone, let it download or install the clone with "
        "pip install -e.",
        remedy=Remedy(reinstall=(distribution,)) if distribution else None,
        undecided="Its README says which of these it needs.",
    )
