"""A source build that failed: which package, why it had no wheel, and what its build lacked."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers import build_faults, build_sources
from vmatrix.diagnose.explainers.wheels import NAME, PYTHONS, Wheels, exactly, wheels_of
from vmatrix.diagnose.failure import Failure, last_frame
from vmatrix.diagnose.findings import Finding, Remedy
from vmatrix.diagnose.rules import BuildNeed

_FAILED = "sdist-build-failed"
_BUILT = (
    rf"Failed to (?:download and )?build:? [`'\"]{NAME}(?:==(?P<version>[\w.]+))?",
    rf"Failed to (?:download and )?build:? {NAME}==(?P<version>[\w.]+)",
    rf"(?:Failed building wheel|Could not build wheels) for {NAME}",
    rf"Building wheel for {NAME} \([\w. ]+\)(?: \.\.\. error|: finished with status 'error'| did)",
    rf"Running setup.py install for {NAME} (?:\.\.\. error|did not run)",
    rf"- Installing {NAME} \((?P<version>[\w.]+)\): Failed",
    rf"pyproject.toml based projects \W*{NAME}",
    rf"support(?:ing)? PEP 517 builds.{{0,80}}?\"{NAME} \(==(?P<version>[\w.]+)\)",
    rf"Install {NAME} (?P<version>\d[\w.]*) failed",
    rf"pip (?:seemed to fail|failed) to build packages?:\s+{NAME}",
    rf"[/\\]pip-install-\w+[/\\]+{NAME}_[0-9a-f]{{32}}",
)
_SOURCE_ARCHIVE = (
    rf"(?:Downloading|Using cached) (?:\S*/)?{NAME}-(?P<version>\d[\w.]*?)\.(?:tar|zip)"
)
_NO_METADATA = (
    r"metadata-generation-failed|requirements to build wheel did|metadata \(\S+\) \.\.\. error"
)
_OUTDATED_PYTHONS = ("3.6", "3.7", "3.8")
_BUILD_TOOLS = ("pip", "setuptools", "pyproject_hooks", "pep517", "build", "poetry")


def is_of_a_build(failure: Failure) -> bool:
    """Say whether an exception was raised by an installer, or by a build that it ran."""
    return any(frame.owner == "build" or frame.package in _BUILD_TOOLS for frame in failure.frames)


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain a build's exception, where the log ends before the installer says that it failed."""
    summaries = [rule.signature for rule in case.rules.rules if rule.signature.id == _FAILED]
    in_a_backend = any(frame.module == "setuptools.build_meta" for frame in failure.frames)
    if not summaries or not failure.type or not (in_a_backend or last_frame(failure, "build")):
        return None
    return explanation(
        failure,
        Weight.LIKELY,
        cause=_FAILED,
        kind="environment",
        problem=summaries[0].problem or "",
        fix=summaries[0].fix or "",
    )


def refine(case: Case, finding: Finding, failures: Sequence[Failure]) -> Finding:
    """Make a general message about a build say which package it is about, and what to do."""
    if finding.kind != "environment":
        return finding
    name, version = _built(case.context.text) or (None, None)
    if finding.cause != _FAILED:
        if name is None:
            return finding
        return replace(finding, problem=f"The build of {name} failed. {finding.problem}")

    own = [each.root for each in failures if _may_be_the_builds(each.root)]
    is_a_summary = _is_only_a_summary(case, finding)
    if is_a_summary and not own and (by_source := build_sources.refine(case, finding, name)):
        return build_faults.header_missing(case, by_source) or by_source
    if name is not None:
        return _named(case, finding, name, version, own)
    return _unnamed(case, finding, own) if is_a_summary else finding


def _built(text: str) -> tuple[str, str | None] | None:
    """Name the package whose build failed, with its version where the log shows it."""
    archives = list(re.finditer(_SOURCE_ARCHIVE, text))
    for pattern in _BUILT:
        if found := re.search(pattern, text):
            name, version = found["name"], found.groupdict().get("version")
            for archive in archives:
                if canonicalize_name(archive["name"]) == canonicalize_name(name):
                    version = version or archive["version"]
            return name, version
    # pip stops at the first source archive whose metadata it cannot make, and does not name it.
    if archives and re.search(_NO_METADATA, text):
        return archives[-1]["name"], archives[-1]["version"]
    return None


def _unnamed(case: Case, finding: Finding, failures: Sequence[Failure]) -> Finding:
    if lacking := build_faults.module_missing(case, finding, failures):
        return lacking
    if lacking := build_faults.header_missing(case, finding):
        return lacking
    undecided = "The log does not name the package: diagnose the installer's whole output."
    finding = replace(finding, undecided=undecided)
    lacking = build_faults.own_file_missing(finding, failures)
    return lacking or build_faults.by_its_exception(finding, failures)


def _named(
    case: Case, finding: Finding, name: str, version: str | None, failures: Sequence[Failure]
) -> Finding:
    wheels, need = wheels_of(case, name, exactly(version)), usual_need(case, name)
    # With no version in the log the newest is looked up, which may not be the one that was built.
    is_the_newest = wheels is not None and version is None and bool(wheels.pythons)
    why = f"{name} {version or ''}".rstrip() + " has no wheel for this Python and platform."
    if wheels and not is_the_newest:
        why = wheels.describe()
    lack = _lack(case, finding, name, need, failures)
    problem = f"{why} So it was built from source, and that failed. {lack.problem}"
    fix, remedy = lack.fix, lack.remedy

    if need and need.python:
        pass  # the row knows of more than wheels, such as which Pythons the package runs on
    elif wheels and not wheels.pythons:
        remedy = replace(remedy, python=None)
    elif wheels and (python := _python_with_a_wheel(wheels, is_the_newest=is_the_newest)):
        fix = f"Make the environment with Python {python}, which needs no build. Or: {fix}"
        remedy = Remedy(python=python)
    if wheels and wheels.later:
        fix += f" {name} {wheels.later} has a wheel for this Python, if the pin can be loosened."
    elif wheels and is_the_newest and (wheels.machine.python or PYTHONS[0]) in wheels.pythons:
        fix += f" If an older release is pinned, loosen that: the newest {wheels.describe()}"
    return replace(finding, problem=problem.strip(), fix=fix.strip(), remedy=remedy)


def _python_with_a_wheel(wheels: Wheels, *, is_the_newest: bool) -> str | None:
    """Choose another Python only where it surely helps, and is one that projects still run on."""
    if wheels.is_for_some_systems or (is_the_newest and not wheels.machine.python):
        return None
    python = wheels.better_python()
    return None if python in _OUTDATED_PYTHONS else python


def _lack(
    case: Case, finding: Finding, name: str, need: BuildNeed | None, failures: Sequence[Failure]
) -> Finding:
    """Say what the build lacked. The problem is empty where nothing shows that."""
    usual_fix = need.fix if need else ""
    usual_remedy = _remedy_of(case, need) if need else Remedy()
    if lacking := build_faults.module_missing(case, finding, failures, name):
        says_it_too = "--no-build-isolation" in usual_fix
        return replace(lacking, fix=usual_fix if says_it_too else f"{lacking.fix} {usual_fix}")
    if not _is_only_a_summary(case, finding):
        return finding
    if lacking := build_faults.header_missing(case, finding):
        return replace(lacking, fix=f"{lacking.fix} {usual_fix}", remedy=usual_remedy)
    if lacking := build_faults.own_file_missing(finding, failures):
        return lacking
    # A row that names a Python knows why that package's script fails under a later one.
    is_known = need is not None and need.python is not None
    if not is_known and (failed := build_faults.script_fails(finding, failures, name)):
        return failed
    if need:
        problem = f"Its build needs {need.needs}."
        return replace(finding, problem=problem, fix=need.fix, remedy=usual_remedy)
    return build_faults.by_its_exception(replace(finding, problem=""), failures)


def _may_be_the_builds(failure: Failure) -> bool:
    """Tell a build's exception from that of a job which was started after the failed install."""
    own = [frame for frame in failure.frames if frame.owner == "project"]
    return is_of_a_build(failure) or all(frame.parts[-1:] == ["setup.py"] for frame in own)


def _is_only_a_summary(case: Case, finding: Finding) -> bool:
    """Say whether the signature knows only that a build failed, and not why."""
    general = (rule for rule in case.rules.rules if rule.signature.role != "cause")
    return any(rule.signature.problem == finding.problem for rule in general)


def usual_need(case: Case, name: str) -> BuildNeed | None:
    """Find what a source build of a distribution usually lacks."""
    rows = case.rules.build_needs
    return next((row for row in rows if canonicalize_name(name) in row.packages), None)


def _remedy_of(case: Case, need: BuildNeed) -> Remedy:
    python = None if case.context.machine.python == need.python else need.python
    run = case.context.lines_for_its_os(need.run)
    return Remedy(install=need.install, python=python, run=run)
