"""A log that several runs or sessions were appended to. Only the last is still to be mended."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.lines import LOSS, is_progress
from vmatrix.diagnose.log.scanning import Excerpt, Scan
from vmatrix.diagnose.roots import links
from vmatrix.diagnose.rules import Rules

_SHORTEST_GREETING = 12
_ANY_PROGRAMS = re.compile(rb"(?i)traceback|warn")
_STEP = re.compile(rb"(?i)%b[^\r\n]*" % LOSS)
_STEPS_OF_A_RUN = 20
"""More than the other ranks take once one has failed."""
_OF_SOMETHING_UNSET = ("NameError", "UnboundLocalError", "KeyError", "AttributeError")


def last_run(scan: Scan, raised: Sequence[Failure], rules: Rules) -> Scan | None:
    """Return what the log holds of its last failed run. None where it may all be one job."""
    failures = [failure for failure in raised if links(failure, rules)]
    if not failures:
        return None
    errors = [failure.offset for failure in failures]
    errors += [hit.offset for hit in scan.hits if hit.tone != "warning"]
    end = max(errors)

    # A greeting is a run's true start, and keeps the warnings that come before its training.
    rerun = _after_greeting(scan, failures, end) or _after_training(scan, failures)
    starts = filter(None, [rerun, *_after_pauses(scan, failures, end)])
    for start in sorted(starts, key=lambda each: each.offset, reverse=True):
        rest = _from(scan, start)
        earlier = [failure for failure in failures if failure.offset < start.offset]
        later = failures[len(earlier) :]
        is_aftermath = any(hit.rule.signature.role == "aftermath" for hit in rest.hits)
        if not is_aftermath and not _may_follow(earlier, later):
            return rest
    return None


def _from(scan: Scan, start: Excerpt) -> Scan:
    hits = tuple(hit for hit in scan.hits if hit.offset >= start.offset)
    later = [each for each in scan.excerpts if each.offset > start.offset]
    stop = scan.stop if scan.stop and scan.stop.offset >= start.offset else None
    return replace(scan, hits=hits, stop=stop, excerpts=(start, *later))


def _after_greeting(scan: Scan, failures: Sequence[Failure], end: int) -> Excerpt | None:
    """Find the log's first line again, whatever its time, after an exception ended the script."""
    ended = [failure for failure in failures if failure.ended_a_script]
    if len({failure.frames[0].file for failure in ended}) != 1:
        return None  # different scripts are steps of one job
    first_line = scan.head.lstrip().partition(b"\n")[0].rstrip()
    greeting = re.sub(rb"^[^A-Za-z]+", b"", first_line)
    if (
        len(greeting) < _SHORTEST_GREETING
        or _ANY_PROGRAMS.search(greeting)
        or is_progress(greeting)
    ):
        return None
    for excerpt in reversed(scan.excerpts):
        at = excerpt.text.rfind(greeting, *_within(excerpt, ended[0].offset, end))
        if at >= 0:
            return excerpt.rest_from(at)
    return None


def _after_pauses(scan: Scan, failures: Sequence[Failure], end: int) -> Iterator[Excerpt]:
    """Find where the log goes on after an hour's silence, between two errors."""
    for line_number in scan.pauses:
        for excerpt in scan.excerpts:
            rest = excerpt.from_line(line_number)
            if rest and failures[0].offset < rest.offset <= end:
                yield rest


def _after_training(scan: Scan, failures: Sequence[Failure]) -> Excerpt | None:
    """Find the last step of a training that ran after a script had ended in an exception."""
    crashes = [each.offset for each in failures if each.ended_a_script and not each.survived]
    for hit in scan.hits:  # in a long log, only these tell of the tracebacks in its middle
        if hit.tone == "raised" and not hit.outlived and b"in <module>" in hit.before:
            crashes.append(hit.offset)
    if not crashes:
        return None
    for excerpt in reversed(scan.excerpts):
        between = _within(excerpt, min(crashes), failures[-1].offset)
        steps = [step.start() for step in _STEP.finditer(excerpt.text, *between)]
        if len(steps) >= _STEPS_OF_A_RUN:
            # Not from the very last: a traceback may show a line of code that reads like a step.
            return excerpt.rest_from(steps[-_STEPS_OF_A_RUN // 2])
    return None


def _within(excerpt: Excerpt, start: int, end: int) -> tuple[int, int]:
    return max(start - excerpt.offset, 0), max(end - excerpt.offset, 0)


def _may_follow(earlier: Sequence[Failure], later: Sequence[Failure]) -> bool:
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
    # A server goes on after its model failed to load, and each request then finds it unset.
    return all(each.survived for each in later) or (
        _is_of_something_unset(following) and not _is_of_something_unset(previous)
    )


def _is_of_something_unset(failure: Failure) -> bool:
    return failure.name in _OF_SOMETHING_UNSET or "NoneType" in failure.message


def _is_a_late_rank(failure: Failure) -> bool:
    modules = [frame.module or "" for frame in failure.frames[-2:]]
    return failure.name.startswith("Dist") or any("torch.distributed" in each for each in modules)
