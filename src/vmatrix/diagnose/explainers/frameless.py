"""A message that came with no frame: say what it shows, and what only the traceback could."""

import re

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers.lacks import read_lack
from vmatrix.diagnose.explainers.own_code.values import import_of
from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.findings import Remedy

_WHOLE_TRACEBACK = "The whole traceback shows whose line it is."
_ONE_VERSION = "Update the whole project, and install the versions that its requirements pin."
_LEFT_OUT = re.compile(r"([\w.]+\(\)) missing \d+ required [\w -]+: ('[\w', ]*')")
_PLAIN_DATA = re.compile(r"'(?:[a-z_.]+|Tensor)' object")


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain an undefined name, a None, or a missing attribute or argument, by its words alone."""
    if failure.frames:
        return None
    if failure.name == "NameError" and (found := re.search(r"name '(\w+)'", failure.message)):
        return _undefined(failure, found[1])
    if failure.name in ("AttributeError", "TypeError") and "NoneType" in failure.message:
        # What is called and is None is as often an optional import that failed.
        return None if "not callable" in failure.message else _is_none(failure)
    if _PLAIN_DATA.match(failure.message):
        return None  # a value of the wrong type, which can have come from anywhere
    lack = read_lack(case, failure)
    if lack is None:
        return None
    what = lack.what
    if missing := _LEFT_OUT.search(failure.message):
        fix = f"{_ONE_VERSION} If the line is your own, pass {missing[2]}."
        return _out_of_step(case, failure, f"calls {missing[1]} without {missing[2]}", fix)
    if "unexpected keyword" in failure.message:
        first = "Take that argument out of the call or the settings, if it can do without. Or: "
        return _out_of_step(case, failure, f"uses {what}, which is not there", first + _ONE_VERSION)
    fix = f"{_ONE_VERSION} If the line is your own, use what the installed version's examples do."
    return _out_of_step(case, failure, f"uses {what}, which is not there", fix)


def _undefined(failure: Failure, name: str) -> Explanation:
    line = import_of(name)
    step = f"add `{line}`" if line else f"import or set {name}"
    return explanation(
        failure,
        Weight.LIKELY,
        cause="project-bug",
        kind="project",
        problem=f"The code uses {name}, which was never imported or set.",
        fix=f"Update the project, and run the steps or the notebook's cells before this one again, "
        f"as one that fails leaves names unset. In a script of your own, {step} before it is used.",
        undecided=f"An import of {name} may instead have failed inside a try: run that import "
        f"alone to see why. {_WHOLE_TRACEBACK}",
    )


def _is_none(failure: Failure) -> Explanation:
    return explanation(
        failure,
        Weight.LIKELY,
        cause="value-missing",
        kind="project",
        problem="A value is None where the code needs one: most often an input was left empty, or "
        "an earlier step, such as loading the model or the audio, failed.",
        fix="Update the project and install the versions that it pins; then load the model again, "
        "fill in every input and setting, and mend any error above this one.",
        undecided=f"A library of another release can return None too. {_WHOLE_TRACEBACK}",
        vague=True,
    )


def _out_of_step(case: Case, failure: Failure, use: str, fix: str) -> Explanation:
    inspect = case.pip("check")
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"The code {use}. Most often it was written for another version of the library "
        "or the project that defines it.",
        fix=fix,
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"It may instead be a slip in the project. {_WHOLE_TRACEBACK} This lists the "
        f"packages whose requirements are not met: {inspect}",
    )
