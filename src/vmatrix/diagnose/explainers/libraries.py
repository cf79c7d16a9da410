"""A library that slips in its own lines, where nothing more is known."""

import re

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers.lacks import caller_of, distribution_at
from vmatrix.diagnose.failure import Failure, Frame, last_frame
from vmatrix.diagnose.findings import Remedy

_SLIPS = (
    "AttributeError",
    "TypeError",
    "IndexError",
    "NameError",
    "RecursionError",
    "UnboundLocalError",
)
_PLAIN_TYPE = r"(str|list|dict|tuple|int|float|numpy\.\w+)"
_PLAIN_VALUE = re.compile(rf"^'{_PLAIN_TYPE}' object |JSON serializable|\bnot '?{_PLAIN_TYPE}'?$")
# In these, such an exception tells of what they were given, far more often than of their release.
_WELL_TRIED = (
    "torch",
    "torchaudio",
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "tqdm",
    "soundfile",
    "matplotlib",
    "seaborn",
)


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain an exception that tells its user nothing, met inside an installed package."""
    if found := _given_another_value(case, failure):
        return found
    is_a_bare_assert = failure.name == "AssertionError" and not failure.message
    if failure.name not in _SLIPS and not is_a_bare_assert:
        return None
    if failure.name == "TypeError" and failure.frames and failure.frames[-1].is_a_launcher:
        return _command_broken(failure)
    frame = caller_of(failure, besides=None)
    library = distribution_at(case, frame)
    if frame is None or library is None or frame.package in _WELL_TRIED:
        return None
    inspect = case.pip("show", library)
    given = failure.own_frame.where if failure.own_frame else "the command and the settings"
    is_called_by_the_project = _is_called_by_the_project(failure, frame)
    if is_called_by_the_project and (frame.is_a_check or failure.began_in_a_notebook):
        return _misused(failure, library, given, inspect)
    place = f"{frame.module}.{frame.function}" if frame.function else frame.module
    release = (
        f"the {library} that the project pins. If that is the one installed, or there is no pin, "
        f"update {library} and the package that uses it together."
    )
    if is_called_by_the_project:
        why = (
            "Either the project gave it a value that it cannot use, or its release is not the one "
            "that the project expects."
        )
        fix = (
            f"First compare what {given} passes, and what was done to it before, with {library}'s "
            f"examples; look for a None. If that is as they show, install {release}"
        )
        doubt = ""
    else:
        why = (
            "Most often its release does not go with the model's files, or with the code that "
            "calls it."
        )
        fix = f"Install {release}"
        doubt = f"It may instead have been given an empty or a wrong input: see {given}. "
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"{library} fails in its own code, in {place}. {why}",
        fix=fix,
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"{doubt}This gives its version: {inspect}",
        vague=True,
    )


def _misused(failure: Failure, library: str, given: str, inspect: str) -> Explanation:
    """Blame the call: a library's own check refused it, or it is still being written in a cell."""
    return explanation(
        failure,
        Weight.LIKELY,
        cause="argument-refused",
        kind="project",
        problem=f"{library} could not use what the project gave it: {failure.headline}",
        fix=f"Print the type and the shape of each value that {given} passes, and compare them, "
        f"and what was done to them before, with {library}'s examples; look for a None. If "
        f"they are as those show, update {library}, or install the one that the project pins.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"The release may be at fault instead. This gives its version: {inspect}",
        vague=True,
    )


def _is_called_by_the_project(failure: Failure, frame: Frame) -> bool:
    """Say whether the user's line calls this very library, and not one that builds on it."""
    if last_frame(failure, "project") is None:
        return False
    called = next((each for each in failure.frames_from_the_project if each.package), None)
    return called is not None and called.package == frame.package and not called.is_importing


def in_a_models_own_code(case: Case, failure: Failure) -> Explanation | None:
    """Explain a slip in the code that came with a model of the Hub, which is not the user's."""
    frame = caller_of(failure, besides=None)
    if frame is None or "transformers_modules" not in frame.parts or failure.name not in _SLIPS:
        return None
    if "numpy." in failure.message:
        return None  # transformers makes no arrays: the caller gave it one
    inspect = case.pip("show", "transformers")
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"{frame.parts[-1]} came with the model. Such code is written for one release of "
        "transformers, and often fails with another.",
        fix="See that you give the model what the example on its page does: tensors, and no path "
        "or None. If so, install the releases of transformers, and of helpers such as peft, that "
        "the page names, or else the transformers_version in the model's config.json.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"A wrong input does the same. This gives the installed version: {inspect}",
    )


def _given_another_value(case: Case, failure: Failure) -> Explanation | None:
    """Explain a library that a notebook's own line has just called, with a value it cannot use."""
    own, frame = failure.own_frame, caller_of(failure, besides=None)
    if own is None or not own.in_a_notebook or frame is None or frame.package is None:
        return None
    is_importing = any(each.is_importing for each in failure.frames)
    is_about_a_value = failure.name == "ValueError" or _PLAIN_VALUE.search(failure.message)
    if is_importing or not is_about_a_value or "://" in failure.headline:  # a server's refusal
        return None
    library = distribution_at(case, frame)
    return explanation(
        failure,
        Weight.LIKELY,
        cause="argument-refused",
        kind="project",
        problem=f"{library} could not use a value that this cell gave it: {failure.headline}",
        fix=f"Change the argument or the setting that the message is about, at {own.where} or "
        "where it is made; printing each one's type and shape shows which.",
        undecided=f"If the cell has worked before, {library} may be of another release now.",
        vague=True,
    )


def _command_broken(failure: Failure) -> Explanation:
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-bug",
        kind="environment",
        problem="The package's own command calls it wrongly: that release has a slip, or the "
        "command was left by another release.",
        fix="Install the package's newest release, with --force-reinstall.",
    )
