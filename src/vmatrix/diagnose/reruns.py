"""A log that several runs of one script were appended to. Only the last is still to be mended."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.lines import is_progress
from vmatrix.diagnose.log.scanning import Excerpt, Scan
from vmatrix.diagnose.roots import links
from vmatrix.diagnose.rules import Rules

_SHORTEST_GREETING = 12
_ANY_PROGRAMS = re.compile(rb"(?i)traceback|warn")


def last_run(scan: Scan, raised: Sequence[Failure], rules: Rules) -> Scan | None:
    """Return what the log holds of its last failed run. None where it may all be one job.

    A run starts where the log's first line comes again, after the script has ended in an exception.
    """
    failures = [failure for failure in raised if links(failure, rules)]
    ended = [failure for failure in failures if failure.ended_a_script]
    if len({failure.frames[0].file for failure in ended}) != 1:
        return None  # different scripts are steps of one job
    errors = [failure.offset for failure in failures]
    errors += [hit.offset for hit in scan.hits if hit.tone != "warning"]
    rest = _from_last_greeting(scan, after=ended[0].offset, before=max(errors))
    if rest is None:
        return None

    hits = tuple(hit for hit in scan.hits if hit.offset >= rest.offset)
    if any(hit.rule.signature.role == "aftermath" for hit in hits):
        return None
    previous = [failure for failure in ended if failure.offset < rest.offset][-1]
    if any(_may_follow_from(each, previous) for each in failures if each.offset >= rest.offset):
        return None
    later = [each for each in scan.excerpts if each.offset > rest.offset]
    stop = scan.stop if scan.stop and scan.stop.offset >= rest.offset else None
    return replace(scan, hits=hits, stop=stop, excerpts=(rest, *later))


def _from_last_greeting(scan: Scan, *, after: int, before: int) -> Excerpt | None:
    """Find the log's first line again, whatever its time, between two offsets."""
    first_line = scan.head.lstrip().partition(b"\n")[0].rstrip()
    greeting = re.sub(rb"^[^A-Za-z]+", b"", first_line)
    if (
        len(greeting) < _SHORTEST_GREETING
        or _ANY_PROGRAMS.search(greeting)
        or is_progress(greeting)
    ):
        return None
    for excerpt in reversed(scan.excerpts):
        start, end = max(after - excerpt.offset, 0), max(before - excerpt.offset, 0)
        at = excerpt.text.rfind(greeting, start, end)
        if at >= 0:
            return excerpt.rest_from(at)
    return None


def _may_follow_from(failure: Failure, previous: Failure) -> bool:
    """Say whether it may be a late rank's, or a later step's that lacks the result of another."""
    modules = [frame.module or "" for frame in failure.frames[-2:]]
    if failure.name.startswith("Dist") or any("torch.distributed" in each for each in modules):
        return True
    return failure.name == "FileNotFoundError" and previous.name != "FileNotFoundError"
