"""An exception that no signature knows, read by its plain words and by what the code was doing."""

import re

from vmatrix.diagnose.case import Case, Explanation, Weight
from vmatrix.diagnose.failure import Failure, Frame, last_frame
from vmatrix.diagnose.findings import Finding
from vmatrix.diagnose.rules import Topic, filled, search

_READ = 500
_QUOTED = 200
_KNOW_NO_SPEECH = ("numpy", "scipy", "pandas", "sklearn", "matplotlib", "seaborn", "PIL", "h5py")
_FRAMEWORKS = ("torch", "tensorflow", "keras")
"""The names in these libraries' lines, such as weights[0], do not mean what a project's do."""


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Take the first topic that fits. The log's words go into its wording, never a command."""
    if not failure.type:
        return None
    words = " ".join(f"{failure.name}: {failure.message[:_READ]}".split())
    doing = _activity(failure)
    last = last_frame(failure, "project", "package", "unknown")  # outside Python's own library
    code = ""
    if last and last.package not in (*_KNOW_NO_SPEECH, *_FRAMEWORKS):
        code = last.code or ""
    is_of_a_general_library = _is_of_a_general_library(failure)
    for topic in case.rules.topics:
        if topic.own_words and is_of_a_general_library:
            continue
        if topic.within and not search(topic.within, doing, re.MULTILINE):
            continue
        found = search(topic.says or ("",), words, re.IGNORECASE)
        if not found or search(topic.unless, words, re.IGNORECASE):
            continue
        if in_code := search(topic.code or ("",), code, re.IGNORECASE):
            captured = found.groupdict("") | in_code.groupdict("")
            return _as_explanation(topic, failure, last, captured)
    return None


def _is_of_a_general_library(failure: Failure) -> bool:
    """Say whether Python, or a library for any kind of data, worded the message."""
    if not failure.frames:
        return False
    last = failure.frames[-1]
    return last.package in _KNOW_NO_SPEECH or (last.owner == "python" and last.is_a_check)


def _activity(failure: Failure) -> str:
    """Name the project's last frame and those below it, one `place:function` to a line."""
    frames = failure.frames_from_the_project
    if any(frame.is_importing for frame in frames[1:]):
        return "importing"
    return "\n".join(f"{_place(frame)}:{frame.function or ''}" for frame in frames)


def _place(frame: Frame) -> str:
    """An installed module's name, or else the file with its folder, such as /text/cleaners.py."""
    return frame.module or "/" + "/".join(frame.parts[-2:])


def _as_explanation(
    topic: Topic, failure: Failure, last: Frame | None, captured: dict[str, str]
) -> Explanation:
    own = failure.own_frame
    fields = {
        "said": " ".join(failure.message.split())[:_QUOTED].rstrip(".! ") or failure.name,
        "where": own.where if own else "the line that raised it",
        "there": last.where if last else "the line that raised it",
        **captured,
    }
    finding = Finding(
        cause=topic.cause or topic.id,
        kind=topic.kind,
        line=failure.line,
        line_number=failure.line_number,
        problem=filled(topic.problem, fields),
        fix=filled(topic.fix, fields),
        undecided=topic.undecided and filled(topic.undecided, fields),
        source=topic.source,
        evidence=topic.evidence,
    )
    return Explanation(
        finding=finding, weight=Weight.LIKELY, offset=failure.offset, vague=topic.vague
    )
