"""A log that several runs or sessions were appended to. Only the last is still to be mended."""

from collections.abc import Sequence

from msgspec.structs import replace

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.findings import Finding
from vmatrix.diagnose.log.scanning import Excerpt, Scan
from vmatrix.diagnose.reruns import sequels, starts, terminals
from vmatrix.diagnose.roots import links
from vmatrix.diagnose.rules import Rules


def last_run(scan: Scan, raised: Sequence[Failure], rules: Rules) -> Scan | None:
    """Return what the log holds of its last failed run. None where it may all be one job."""
    failures = [failure for failure in raised if links(failure, rules)]
    if not failures:
        return None
    errors = [failure.offset for failure in failures]
    errors += [hit.offset for hit in scan.hits if hit.tone != "warning"]

    found = [terminals.after_past_commands(scan, failures, errors)]
    if (edit := starts.after_an_edit(scan, failures)) and not _has_aftermath(scan, edit.offset):
        found.append(edit)
    for start in starts.likely(scan, failures, end=max(errors)):
        earlier = [failure for failure in failures if failure.offset < start.offset]
        later = failures[len(earlier) :]
        if not _has_aftermath(scan, start.offset) and not sequels.may_follow(earlier, later):
            found.append(start)
    last = max(filter(None, found), key=lambda each: each.offset, default=None)
    return _from(scan, last) if last else None


def with_doubt(finding: Finding, scan: Scan, failures: Sequence[Failure], rules: Rules) -> Finding:
    """Mark a finding as undecided where the log ends in an exception that it does not explain."""
    own = [failure for failure in failures if failure.frames and links(failure, rules)]
    earlier = [failure for failure in own if failure.root.line_number < own[-1].root.line_number]
    if not earlier or not sequels.stands_alone(own[-1], earlier):
        return finding
    last = links(own[-1], rules)[0]
    is_about_an_earlier_one = finding.line_number <= earlier[-1].line_number
    if not is_about_an_earlier_one or _has_aftermath(scan, earlier[-1].offset):
        return finding
    said = f"{last.name}: {last.headline}".removesuffix(": ")
    doubt = (
        f"The log ends in another error, at line {last.line_number} ({said}). If it holds "
        "several runs, that is the one to mend. To tell, start the job again and diagnose only "
        "what it prints then."
    )
    return replace(finding, undecided=f"{doubt} {finding.undecided or ''}".rstrip())


def _has_aftermath(scan: Scan, offset: int) -> bool:
    return any(hit.rule.signature.role == "aftermath" and hit.offset >= offset for hit in scan.hits)


def _from(scan: Scan, start: Excerpt) -> Scan:
    hits = tuple(hit for hit in scan.hits if hit.offset >= start.offset)
    later = [each for each in scan.excerpts if each.offset > start.offset]
    stop = scan.stop if scan.stop and scan.stop.offset >= start.offset else None
    return replace(scan, hits=hits, stop=stop, excerpts=(start, *later))
