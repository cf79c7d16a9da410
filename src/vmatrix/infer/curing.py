"""Turn a failure into the smallest constraint that cures it."""

import datetime
import re
import sys
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from vmatrix.errors import CannotRunError
from vmatrix.index.lookup import Lookup, Presence, Releases, Sought, public_version
from vmatrix.infer import providers, rules
from vmatrix.infer.draft import Draft, Outcome
from vmatrix.infer.failures import Failure, missing_module, missing_names, possible_members
from vmatrix.infer.inference import Inference
from vmatrix.infer.situation import Situation
from vmatrix.project.constraint import TORCH_FAMILY
from vmatrix.project.source.facts import SourceFacts

MAX_CANDIDATES = 3
"""How many readings of one error are searched for among the releases."""
MAX_PLACES = 30
"""In how many modules a class is looked for."""
_IN_A_PACKAGE = r"(?:site|dist)-packages/(.+\.py)\Z"
_REQUIREMENT = r"([A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?:,?(?:[<>]=?|[=!~]=)\d[\w.]*)*)"
# How packages say that they want another one.
_ASKS_FOR = (
    rf"{_REQUIREMENT} is required for a normal functioning",
    rf"The '{_REQUIREMENT}' distribution was not found",
    rf"No package metadata was found for {_REQUIREMENT}",
    rf"ImportError.{{0,200}}? requires `{_REQUIREMENT}`",
    rf"(?s)(?:Import|ModuleNotFound)Error.*?pip3? install (?:-U |--upgrade )?['\"]?{_REQUIREMENT}",
)


@dataclass(frozen=True, kw_only=True)
class _Caller:
    """The third-party code that used what is missing."""

    distribution: str
    version: str
    path: str


def cure(failure: Failure, situation: Situation, facts: SourceFacts | None = None) -> Inference:
    """Find what would get past a failure. The inference is empty where no package would.

    What `situation` has refused, or has tried already, gives way to the next cure.
    """
    origin = _origin(failure)
    # Another Python is the largest change, so every other cure is tried before it.
    for may_change_python in (False, True):
        draft = Draft(situation, facts, may_change_python=may_change_python)
        if not rules.cure(draft, failure.error, origin):
            _cure_by_looking(draft, failure)
        if draft.constraints or draft.python or draft.programs:
            break
    return draft.finish()


def _cure_by_looking(draft: Draft, failure: Failure) -> None:
    try:
        if module := missing_module(failure):
            _cure_module(draft, module, failure)
        else:
            _cure_names(draft, failure)
    except CannotRunError as error:
        draft.note_failed_lookup(error)
    if not draft.constraints:
        _grant_request(draft, failure.error, _origin(failure))


def _cure_module(draft: Draft, module: str, failure: Failure) -> None:
    situation, origin = draft.situation, _origin(failure)
    top = module.partition(".")[0]
    if _is_no_package(top, draft.facts):
        return
    sought = Sought(name=module, module=module)
    provider = draft.provider(module)
    candidates = situation.rows.providers_of(module)
    # Python names the first part that is missing, so the parents of a dotted name did import.
    is_whole = module == top or module in situation.rows.providers
    if provider is not None and provider in situation.installed:
        _cure_name(draft, provider, sought, failure)
    elif is_whole and (provider or candidates):
        reason = f"the code imports {module}, which is not installed"
        providers.require(draft, provider or candidates[0], module, origin=origin, reason=reason)
    elif is_whole:
        providers.require_mentioned(draft, top, origin=origin)
    elif name := _distribution(draft, module):
        _cure_name(draft, name, sought, failure)


def _cure_names(draft: Draft, failure: Failure) -> None:
    soughts = missing_names(failure, draft.facts) or _existing_members(draft, failure)
    for sought in soughts[:MAX_CANDIDATES]:
        if name := _distribution(draft, sought.name):
            _cure_name(draft, name, sought, failure)
        if draft.constraints:
            return


def _existing_members(draft: Draft, failure: Failure) -> list[Sought]:
    """Find the class of an object that lacked a member, among the installed packages in use."""
    situation, lookup = draft.situation, draft.situation.lookup
    for member in possible_members(failure, draft.facts)[:MAX_PLACES]:
        name = draft.provider(member)
        if (
            lookup
            and name in situation.installed
            and name
            and not situation.is_from_elsewhere(name)
        ):
            owner = Sought(name=member.rpartition(".")[0])
            [sighting] = lookup.sightings(name, situation.installed[name], [owner])
            if sighting.presence is Presence.PRESENT:
                return [Sought(name=member)]
    return []


def _distribution(draft: Draft, name: str) -> str | None:
    """Name the distribution of something whose top-level module did import."""
    situation, top = draft.situation, name.partition(".")[0]
    if _is_no_package(top, draft.facts):
        return None
    if provider := draft.provider(name):
        return provider
    if situation.installed:
        return providers.holder(situation, top)
    return next(iter(situation.rows.providers_of(name)), None)


def _cure_name(draft: Draft, name: str, sought: Sought, failure: Failure) -> None:
    """Move a distribution to the releases that have a name, or else move the one that uses it."""
    situation, lookup = draft.situation, draft.situation.lookup
    if lookup is None or situation.is_from_elsewhere(name):
        return
    caller = _caller(draft, failure, besides=name)
    date = (caller and _released_on(lookup, caller)) or draft.date
    releases = _releases(lookup, name, situation.installed.get(name), sought, date)
    draft.releases.append(releases)

    def bound() -> bool:
        if releases.verdict != "some":
            return False
        line = name + releases.specifier
        outcome = draft.offer(line, "bound", origin=_origin(failure), reason=releases.detail)
        return outcome is Outcome.ADDED

    # Another torch is a larger change than another release of any other package.
    if name not in TORCH_FAMILY and bound():
        return
    if caller is not None and _move_caller(draft, lookup, caller, releases):
        return
    if name in TORCH_FAMILY:
        bound()


def _releases(
    lookup: Lookup, name: str, version: str | None, sought: Sought, date: datetime.date | None
) -> Releases:
    if version is not None:
        return lookup.releases(name, sought, near=version, fails_there=True, date=date)
    # The version that failed is not known. The newest is likeliest, unless it has the name.
    newest = lookup.versions(name)[-1:]
    # A function that takes **kwargs may well take the keyword, though its file cannot show that.
    enough = Presence.UNKNOWN if sought.keywords else Presence.PRESENT
    has_it = any(lookup.sightings(name, each, [sought])[0].presence >= enough for each in newest)
    return lookup.releases(name, sought, fails_there=not has_it, date=date)


def _move_caller(draft: Draft, lookup: Lookup, caller: _Caller, releases: Releases) -> bool:
    """Ask for the nearest release of the failing package whose file does without the name."""
    sought, name = releases.sought, caller.distribution
    # No word of the file shows an argument's position, or one that is left out.
    if sought.positional or sought.omits or name in TORCH_FAMILY:
        return False
    installed = public_version(draft.situation.installed.get(releases.distribution, ""))
    added = public_version(releases.added_in or "")
    is_too_new = bool(installed and added and installed < added)
    word = (sought.keywords or sought.name.split("."))[-1]
    other = lookup.nearest_without(name, caller.version, caller.path, word, later=not is_too_new)
    if other is None:
        return False
    outcome = draft.offer(
        f"{name}{'<=' if is_too_new else '>='}{other}",
        "bound",
        origin=caller.path,
        reason=f"{name} {caller.version} uses {sought}, and {name} {other} does not",
    )
    return outcome is Outcome.ADDED


def _grant_request(draft: Draft, error: str, origin: str) -> None:
    """Install what the error itself asks for, if a row knows that distribution."""
    for pattern in _ASKS_FOR:
        match = re.search(pattern, error[:4000])
        if match is None:
            continue
        try:
            requirement = Requirement(match[1].rstrip("."))
        except InvalidRequirement:
            continue
        name = canonicalize_name(requirement.name)
        if name in draft.situation.rows.distributions or name in draft.situation.required:
            requirement.name = name
            line = str(requirement)
            reason = f"the error asks for {line}"
            if draft.offer(line, "require", origin=origin, reason=reason) is Outcome.ADDED:
                draft.unplaced.clear()
                return


def _caller(draft: Draft, failure: Failure, *, besides: str) -> _Caller | None:
    """Find the innermost frame outside the package that lacks the name, if a package holds it."""
    situation = draft.situation
    for file in reversed(failure.frames):
        if file.endswith(">") or re.search(r"[/\\]importlib[/\\]", file):
            continue
        match = re.search(_IN_A_PACKAGE, file.replace("\\", "/"))
        name = match and draft.provider(match[1].removesuffix(".py").replace("/", "."))
        if name == besides:
            continue
        if match and name and name in situation.installed and not situation.is_from_elsewhere(name):
            return _Caller(distribution=name, version=situation.installed[name], path=match[1])
        break
    return None


def _released_on(lookup: Lookup, caller: _Caller) -> datetime.date | None:
    version = public_version(caller.version)
    files = lookup.files(caller.distribution).get(version, []) if version else []
    return min((file.uploaded for file in files if file.uploaded), default=None)


def _is_no_package(top: str, facts: SourceFacts | None) -> bool:
    """Say whether a module is the standard library's or the project's own."""
    trainers = facts.trainers if facts else ()
    own = {use.top for trainer in trainers for use in trainer.own}
    return top in sys.stdlib_module_names or top in own


def _origin(failure: Failure) -> str:
    """Name the innermost file, without the folders that only this machine has."""
    files = [file for file in failure.frames if not file.endswith(">")]
    if not files:
        return "the failure"
    path = files[-1].replace("\\", "/")
    if match := re.search(_IN_A_PACKAGE, path):
        return match[1]
    is_absolute = path.startswith("/") or path[1:2] == ":"
    return path.rpartition("/")[2] if is_absolute else path
