"""The project's own bug, settings or data: an ordinary exception, raised in its own lines."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers.lacks import caller_of
from vmatrix.diagnose.explainers.own_code import (
    code,
    data,
    lookups,
    refusals,
    slips,
    syntax,
    values,
)
from vmatrix.diagnose.explainers.own_code.fault import Fault, Site
from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.infer import distribution_of

_READ_COMMAND_LINES = ("click", "typer", "fire", "hydra")
_Reader = Callable[[Site], Fault | None]
_READERS: tuple[_Reader, ...] = (
    values.variable_unset,
    code.arguments_misplaced,
    data.setting_missing,
    data.read_by_a_worker,
    data.setting_unknown,
    data.checkpoint_missing,
    data.no_items,
    data.list_malformed,
    data.column_removed,
    data.key_unknown,
    lookups.key_is_a_path,
    data.text_empty,
    data.clip_shorter_than_segment,
    data.dataset_incomplete,
    values.is_none,
    values.model_never_set,
    values.never_set,
    values.of_another_type,
    code.not_json,
    code.check_failed,
)
"""The first that knows the exception is taken, so the most telling go first."""
_BY_ITS_TYPE: tuple[_Reader, ...] = (
    code.call_out_of_step,
    lookups.index_past_the_end,
    lookups.key_not_in_a_reply,
    lookups.key_absent,
    lookups.divisor_is_zero,
    code.any_other,
)
"""These are asked where neither those above nor a row of slips knows it."""


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain an exception by its type and by the line of the project that raised it."""
    frame = caller_of(failure, besides=None)
    if syntax.is_the_parsers(failure):
        return syntax.explain(failure, frame)
    if found := _fails_on_import(case, failure):
        return found

    installed = frame.package if frame and _is_a_program(case, failure, frame) else None
    if installed and (fault := _given_the_wrong_type(failure, installed)):
        return _as_explanation(case, failure, fault)
    failure = _with_programs_as_the_project(case, failure)
    slip = slips.of_a_known_kind(case.rules.slips, failure)
    if not slip and (found := refusals.by_torch(failure)):
        return found
    frame = caller_of(failure, besides=None)
    site = Site(failure=failure, frame=frame)
    if frame and frame.owner == "package":
        fault = _passed_to_a_package(site) or slip
        return _as_explanation(case, failure, fault) if fault else refusals.by_library(failure)

    fault = _first_of(_READERS, site) or slip or _first_of(_BY_ITS_TYPE, site)
    if fault is None:
        return None
    if installed and fault.cause == "project-bug":
        return _bug_of_a_program(case, failure, fault, installed)
    return _as_explanation(case, failure, _with_pythons_guess(site, fault))


def _first_of(readers: Iterable[_Reader], site: Site) -> Fault | None:
    return next(filter(None, (read(site) for read in readers)), None)


def _with_pythons_guess(site: Site, fault: Fault) -> Fault:
    guess = site.failure.suggestion
    if not guess or not site.frame or fault.cause != "project-bug":
        return fault
    return replace(fault, fix=f"If you mean {guess}, write that. Otherwise: {fault.fix}")


def _is_a_program(case: Case, failure: Failure, frame: Frame) -> bool:
    """Say whether an installed frame is of a project that people run, and not of a library."""
    if frame.package is None:
        return False
    if frame.package in case.rules.programs | case.rules.cloned_modules:
        return True
    if any(each.owner == "project" for each in failure.frames):
        return False
    # With no code of the user's, the package that a launcher or `python -m` started is the project.
    first, *later = failure.frames
    packages = (each.package for each in later if each.package)
    started = next((each for each in packages if each not in _READ_COMMAND_LINES), None)
    is_launched = first.owner == "unknown" or "runpy" in first.file
    return is_launched and started == frame.package and started not in case.rules.launchers


def _with_programs_as_the_project(case: Case, failure: Failure) -> Failure:
    frames = []
    for frame in failure.frames:
        if _is_a_program(case, failure, frame):
            frames.append(replace(frame, owner="project", module=None))
        else:
            frames.append(frame)
    return replace(failure, frames=tuple(frames))


def _given_the_wrong_type(failure: Failure, module: str) -> Fault | None:
    """Recognise a plain value that the user's script gave where a program takes an object."""
    found = re.match(
        r"'(str|list|dict|tuple|int)' object has no attribute '(\w+)'", failure.message
    )
    if not found or not failure.own_frame:
        return None
    return Fault(
        cause="wrong-usage",
        problem=f"{module} has a {found[1]} where it expects an object with {found[2]}, such as a "
        "path in place of what is loaded from it.",
        fix=f"Compare how {failure.own_frame.where} and the lines above it make and call "
        f"{module}'s objects with its examples.",
        sure=False,
    )


def _passed_to_a_package(site: Site) -> Fault | None:
    """Read the few messages that tell of the project's value, whoever's line met it."""
    if re.search(r"'(?:[\w.]+\.)?(?:HParams|(?!_)\w*Namespace)'", site.message):
        return data.setting_missing(site)
    if fault := values.model_never_set(site):
        return fault
    own = Site(failure=site.failure, frame=site.failure.own_frame)
    if own.frame and re.search(r"PathLike.*NoneType|^Invalid file: None", site.message):
        return values.is_none(own)
    if site.name == "StopIteration":
        return data.no_items(own)
    if own.frame and "'str'" in site.message:
        return values.of_another_type(own)
    return data.clip_shorter_than_segment(own) if own.frame else None


def _as_explanation(case: Case, failure: Failure, fault: Fault) -> Explanation:
    fix, undecided, remedy = f"No package will help. {fault.fix}", fault.undecided, None
    if fault.cause == "error-elsewhere":
        fix = fault.fix  # the error that is not in this traceback may be of any kind
    elif not fault.sure:
        fix = f"Another torch will not help. {fault.fix}"
        if not case.situation.environment or not case.surroundings.root:
            remedy = Remedy(inspect=(case.again("--here", "--project", "."),))
            undecided = (
                "If that line calls a library, the library may be of another release than the "
                f"project expects. In the project's folder, this checks: {remedy.inspect[0]}"
            )
    return explanation(
        failure,
        Weight.LIKELY,
        cause=fault.cause,
        kind="project",
        problem=fault.problem,
        fix=fix,
        remedy=remedy,
        undecided=undecided,
        vague=fault.vague,
    )


def _bug_of_a_program(case: Case, failure: Failure, fault: Fault, module: str) -> Explanation:
    """Explain a slip in an installed project, which another release of it may have mended."""
    package = distribution_of(case.matrix, module) or module
    inspect = case.pip("check")
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-bug",
        kind="environment",
        problem=f"The fault is in the installed {package}. {fault.problem}",
        fix=f"Compare your arguments, what your own classes return to it, and the model's files "
        f"with its examples. Otherwise update {package} or, if it is the newest, go back one "
        "release.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"A library that is newer than {package} can do the same. This lists the "
        f"packages whose requirements are not met: {inspect}",
        vague=fault.vague,
    )


def _fails_on_import(case: Case, failure: Failure) -> Explanation | None:
    """Explain a package that fails before the project has given it anything."""
    after_project = []
    for each in reversed(failure.frames):
        if each.owner == "project":
            break
        if each.owner == "package":
            after_project.append(each)
    if not failure.type or not after_project or after_project[-1].function != "<module>":
        return None
    is_the_program = after_project[-1] is failure.frames[0] or failure.own_frame is None
    is_still_importing = len(after_project) > 1 and after_project[0].function == "<module>"
    if "__main__" in (after_project[-1].module or ""):
        return None
    if is_the_program and not is_still_importing:
        return None
    inspect = case.pip("check")
    packages = list(dict.fromkeys(each.package or "" for each in after_project))[:2]
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"{packages[-1]} fails as it is imported, before the project has used it. So it "
        "does not suit this Python, or the release of another package.",
        fix=f"Install the versions of {' and '.join(packages)} that the project pins, with the "
        "Python that it names; without pins, update them.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"This lists the packages whose requirements are not met: {inspect}",
        vague=True,
    )
