"""A value of another type or shape than the project's line expects, and the usual edit."""

import re
from collections.abc import Iterable

from vmatrix.diagnose.explainers.lacks import caller_of
from vmatrix.diagnose.explainers.own_code.fault import Fault
from vmatrix.diagnose.failure import Failure, last_frame
from vmatrix.diagnose.rules import Slip, filled, search

_WORK_ON_VALUES = (None, "numpy", "torch")
"""Python's own library and these do as the line asks, so their complaint is about that line."""


def of_a_known_kind(slips: Iterable[Slip], failure: Failure) -> Fault | None:
    """Read Python's, numpy's or torch's complaint about a value, by the first row that fits."""
    own = last_frame(failure, "project")
    if own is None or own.is_a_check:
        return None
    below = failure.frames_from_the_project
    only_computed = all(each.package in _WORK_ON_VALUES and not each.is_importing for each in below)
    if not only_computed and caller_of(failure, besides=None) is not own:
        return None
    for slip in slips:
        found = search(slip.says, failure.headline)
        if found and re.search(slip.code, own.code or ""):
            words = found.groupdict("")
            return Fault(
                cause="project-bug",
                problem=filled(slip.problem, words),
                fix=f"At {own.where}, {filled(slip.step, words)}. If you did not write that "
                "line, update the project, and install the versions that it pins.",
                sure=False,
                vague=True,
            )
    return None
