"""A program that says in its own words which package it lacks."""

import re

from packaging.utils import canonicalize_name

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers import cures
from vmatrix.diagnose.failure import Failure
from vmatrix.infer import distribution_of
from vmatrix.infer.rows import package_rows

_NAME = r"""[`'"]?([A-Za-z][\w-]{1,60})"""
_NO_ARTICLE = r"(?<!\ba )(?<!\ban )\b"  # "a future is required" means no package
_ASKS = re.compile(
    rf"(?i)pip3? install (?:-U |--upgrade )?{_NAME}"
    rf"|(?:please|need to|have to|must) install (?:the )?{_NAME}"
    rf"|requires the {_NAME}\W? (?:library|package)"
    rf"|(?:No package metadata was found for|^PackageNotFoundError:) {_NAME}"
    rf"|{_NO_ARTICLE}{_NAME}\W? (?:package |library )?(?:must be installed|is required (?:for|to))"
    rf"|{_NAME}\W? (?:package |library |module )?is not installed"
)


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain "please install X". X is installed only where a row or the project knows it."""
    said = failure.message if " " in failure.message else f"{failure.name}: {failure.message}"
    names = [name for found in _ASKS.findall(said) for name in found if name not in ("", "git")]
    # Where it asks for a git repository, the index's package of that name may be a stranger's.
    on_the_index = [] if "git+" in said else names
    for name in on_the_index:
        if re.search(rf"(?i){re.escape(name)}\W? ?(\[|[<>]=? ?v?\d)", said):
            continue  # it wants an extra or a range, which the bare name would not bring
        declared = case.surroundings.requirement_for(name)
        distribution = distribution_of(case.matrix, name.replace("-", "_"))
        if canonicalize_name(name) in package_rows(case.matrix).distributions:
            distribution = distribution or name
        if declared and not declared.index:
            distribution = declared.requirement
        environment = case.situation.environment
        if distribution is None or (environment and environment.get(name)):
            continue
        remedy = cures.installing(case.matrix, [distribution])
        return explanation(
            failure,
            Weight.REASONED,
            cause="module-missing",
            kind="environment",
            problem=f"The code could not import {name}, and asks for it.",
            fix=cures.fix_of(remedy) + " If it is installed, import it alone to see why it fails.",
            remedy=remedy,
        )
    is_of_an_import = failure.name in ("ImportError", "ModuleNotFoundError", "PackageNotFoundError")
    if names and (is_of_an_import or re.search(r"pip install|installed using pip", said)):
        return explanation(
            failure,
            Weight.LIKELY,
            cause="module-missing",
            kind="environment",
            problem=f"The code could not import {names[0]}, and asks for it.",
            fix="Install it as the message says, into the environment that runs the job.",
        )
    if names and "please install" in said.lower():
        return explanation(
            failure,
            Weight.LIKELY,
            cause="module-missing",
            kind="environment",
            problem=f"The code did not find {names[0]}, and asks for it.",
            fix="Install it as the message says. If it is a program, put its folder on PATH too.",
            vague=True,
        )
    return _import_hidden(failure)


def _import_hidden(failure: Failure) -> Explanation | None:
    """Explain code that caught its own failed import, and now says only that a part is absent."""
    found = re.match(rf"{_NAME}\W? (?:\w+ )?(?:is )?(?:not available|unavailable)", failure.message)
    if failure.name != "ImportError" or failure.cause or not found:
        return None
    return explanation(
        failure,
        Weight.LIKELY,
        cause="module-missing",
        kind="environment",
        problem=f"The code failed to import {found[1]} as it started, and hid the reason.",
        fix="Install the project's requirements, with those of this optional part, for the "
        "Python that runs it.",
        undecided=f"If they are installed, find where the file imports {found[1]} inside a try, "
        "and run that import alone to see its error.",
    )
