"""Whether a failure may be only what an earlier one led to."""

import re
from collections.abc import Sequence

from vmatrix.diagnose.failure import Failure

_OF_SOMETHING_UNSET = ("NameError", "UnboundLocalError", "KeyError", "AttributeError")
_OF_SOMETHING_NOT_MADE = ("FileNotFoundError", "ImportError", "ModuleNotFoundError")
_OF_NO_DATA = re.compile(r"(?i)num_samples|empty|by zero|list index|at least one array")
_OF_A_PEER = re.compile(r"(?i)Broken|Timeout|EOFError|Connection|\bexit(?:ed|code| code| status)")


def may_follow(earlier: Sequence[Failure], later: Sequence[Failure]) -> bool:
    """Say whether the later failures may be only what the last of the earlier ones led to."""
    if any(map(_is_a_late_rank, later)):
        return True
    if not earlier or not later:
        return False
    previous, following = earlier[-1], later[0]
    if following.name == "FileNotFoundError" and previous.name != "FileNotFoundError":
        return True
    if following.ended_a_script:
        return not previous.ended_a_script  # the script outlived that one, and may be the same
    return all(each.survived for each in later) or _finds_it_unset(following, previous)


def stands_alone(last: Failure, earlier: Sequence[Failure]) -> bool:
    """Say whether a failure is neither a repeat of the earlier ones, nor their usual sequel."""
    first = earlier[0]
    if _is_a_late_rank(last) or lacks_what_a_step_makes(last) or _finds_it_unset(last, first):
        return False
    if _OF_A_PEER.search(f"{last.name} {last.message}"):
        return False
    said = [link for link in last.chain() if link.type]
    for link in first.chain():
        if link.message and any(link.message[:40] in each.message for each in said):
            return False
    return bool(last.type) and last.root.name != first.root.name


def lacks_what_a_step_makes(failure: Failure) -> bool:
    """Say whether an exception is one that a failed install or preparation ends in."""
    return any(
        link.name in _OF_SOMETHING_NOT_MADE or _OF_NO_DATA.search(f"{link.name} {link.message}")
        for link in failure.chain()
    )


def _finds_it_unset(following: Failure, previous: Failure) -> bool:
    """A program that goes on after its model failed to load then finds the model unset."""
    return _is_of_something_unset(following) and not _is_of_something_unset(previous)


def _is_of_something_unset(failure: Failure) -> bool:
    return failure.name in _OF_SOMETHING_UNSET or "NoneType" in failure.message


def _is_a_late_rank(failure: Failure) -> bool:
    modules = [frame.module or "" for frame in failure.frames[-2:]]
    return failure.name.startswith("Dist") or any("torch.distributed" in each for each in modules)
