"""The explainers that reason about one exception, and the order in which they are asked."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from vmatrix.diagnose.case import Case, Explanation, Weight
from vmatrix.diagnose.explainers import (
    cures,
    demands,
    files,
    frameless,
    installed,
    libraries,
    modules,
    names,
    own_code,
    paths,
    shadows,
    sizes,
    topics,
)
from vmatrix.diagnose.failure import Failure

_RAISES = re.compile(r"""raise (?P<type>[A-Z]\w+)\(f?(["'])(?P<message>.{12,}?)\2""")

Explainer = Callable[[Case, Failure], Explanation | None]
OVERRULING: tuple[Explainer, ...] = (
    shadows.explain,
    files.resource_fork,
    installed.companion_mismatch,
)
"""These see something that rules a message's usual cause out, so they are always asked."""
_REASONING: tuple[Explainer, ...] = (
    installed.requirement_unmet,
    modules.explain,
    names.explain,
    cures.by_rule,
    demands.explain,
    paths.explain,
    files.explain,
    libraries.in_a_models_own_code,
    own_code.explain,
    frameless.explain,
    topics.explain,
    sizes.explain,
)
"""These are asked in order, where no signature is sure of the message."""


def as_meant(failure: Failure) -> Failure:
    """Return what a `raise` was to raise, where its message failed or the log ends before it."""
    code = (failure.frames[-1].code if failure.frames else None) or ""
    raising = _RAISES.match(code)
    hides_it = failure.name in ("", "IndexError", "KeyError", "NameError", "TypeError")
    if raising is None or not hides_it or raising["type"] == failure.name:
        return failure
    return replace(failure, type=raising["type"], message=raising["message"])


def reason(case: Case, failure: Failure) -> Explanation | None:
    """Take the first answer, unless it is only likely and a later one is more than that."""
    likely = []
    for explainer in _REASONING:
        found = explainer(case, failure)
        if found and found.weight > Weight.LIKELY:
            return found
        if found:
            likely.append(found)
    return min(likely, key=lambda each: each.vague, default=None)
