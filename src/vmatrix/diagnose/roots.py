"""Which of a log's exceptions stopped the job, and which of those came first."""

from collections.abc import Sequence

from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.log.phrases import Phrase, any_in, letters
from vmatrix.diagnose.rules import Rules

_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")


def standing(failures: Sequence[Failure], rules: Rules) -> list[Failure]:
    """Leave out the failures that the job survived, and repeats, as of several ranks."""
    distinct: dict[tuple[tuple[str, str], ...], Failure] = {}
    for failure in failures:
        if failure.survived or all(_is_noise(link, rules.noise) for link in failure.chain()):
            continue
        key = tuple((link.name, link.message[:200]) for link in failure.chain())
        if key not in distinct or not distinct[key].frames:
            distinct[key] = failure
    kept = list(distinct.values())
    return [failure for failure in kept if not _was_caught(failure, kept)] or kept


def links(failure: Failure, rules: Rules) -> list[Failure]:
    """List the exceptions of a chain that tell of a fault of their own, the first one first."""
    own = []
    for link in failure.chain():
        words = letters(f"{link.type}: {link.message[:300]}".encode())
        only_wraps = link.cause and link.cause.type and link.message.startswith("Caught ")
        was_handled = link is not failure and not failure.message.startswith("Caught ")
        noise = rules.noise + rules.handled_noise if was_handled else rules.noise
        if not only_wraps and not any_in(rules.echoes, words) and not _is_noise(link, noise):
            own.append(link)
    return own


def root_failure(failures: Sequence[Failure], rules: Rules) -> Failure | None:
    """Find the first exception of the first chain that is more than an echo."""
    own = [link for failure in failures for link in links(failure, rules)]
    roots = [failure.root for failure in failures]
    named = [link for link in (*own, *roots) if link.type]
    for candidates in (named, own, roots):
        if candidates:
            return candidates[0]
    return None


def _is_noise(failure: Failure, noise: Sequence[Phrase]) -> bool:
    places = " ".join(f"{frame.file} {frame.function}" for frame in failure.frames[-3:])
    return any_in(noise, letters(f"{places} {failure.type}: {failure.message}".encode()))


def _was_caught(failure: Failure, failures: Sequence[Failure]) -> bool:
    """Say whether a failed import was only printed: one that ends a job reaches its top."""
    if failure.name not in _IMPORT_ERRORS:
        return False
    if failure.frames:
        only_packages = all(frame.owner == "package" for frame in failure.frames)
        return len(failure.frames) <= 2 and only_packages
    later = [each for each in failures if each.frames and each.offset > failure.offset]
    return bool(later) and not any(map(_may_follow_an_import, later))


def _may_follow_an_import(failure: Failure) -> bool:
    """Say whether an exception is one that a name left unset, or a step left undone, ends in."""
    is_a_slip = failure.name in ("TypeError", "ValueError", "IndexError", "KeyError")
    return not is_a_slip or "NoneType" in failure.message
