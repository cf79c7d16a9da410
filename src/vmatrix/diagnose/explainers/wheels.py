"""Which Pythons a release can be installed on without a build, by the index's list of files."""

import re
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from vmatrix.diagnose.case import Case
from vmatrix.errors import CannotRunError
from vmatrix.model import OS_NAMES, Machine, Record
from vmatrix.progress import trace

if TYPE_CHECKING:
    from vmatrix.index.listing import File

NAME = r"(?P<name>[A-Za-z0-9][\w.-]*[A-Za-z0-9]|[A-Za-z])"
"""A distribution, as installers print it."""
_IN_ORDER = tuple(f"3.{minor}" for minor in range(6, 16))
PYTHONS = ("3.11", "3.10", "3.12", "3.9", "3.13", "3.8", "3.14", "3.7", "3.15", "3.6")
"""Those that most voice projects run on come first."""
_PLATFORMS = {"linux": "linux", "windows": "win_", "macos": "macosx"}
_ARCHS = {"x86_64": "x86_64|amd64|universal", "aarch64": "aarch64", "arm64": "arm64|universal"}


class Wheels(Record, frozen=True, kw_only=True):
    requirement: str
    machine: Machine
    exists: bool
    pythons: tuple[str, ...]
    """Those for which a release that meets the requirement has a wheel, on this OS."""
    systems: tuple[str, ...]
    """The OSes that those wheels are for. Empty: any."""
    later: str | None
    """The first later release that has a wheel for this Python."""

    @property
    def is_for_some_systems(self) -> bool:
        """Say whether the wheels may be for another OS than the one that failed."""
        return self.machine.os is None and 0 < len(self.systems) < len(_PLATFORMS)

    def describe(self) -> str:
        on = f" on {OS_NAMES[self.machine.os]}" if self.machine.os else ""
        if not on and self.systems:
            on = f" on {', '.join(self.systems)}"
        if not self.exists:
            return f"The index has no {self.requirement}."
        if not self.pythons:
            return f"{self.requirement} has no wheels{on}."
        first, last = self.pythons[0], self.pythons[-1]
        span = first if first == last else f"{first} to {last}"
        this = f", and this is {self.machine.python}" if self.machine.python else ""
        return f"{self.requirement} has wheels for Python {span}{on}{this}."

    def better_python(self) -> str | None:
        """Choose a Python that has a wheel, unless this one has."""
        if self.machine.python in self.pythons or self.pythons == _IN_ORDER:
            return None
        return next((python for python in PYTHONS if python in self.pythons), None)


def exactly(version: str | None) -> SpecifierSet:
    """Allow one version. Where there is none, or it has no standard form, allow any."""
    try:
        return SpecifierSet(f"=={Version(version)}" if version else "")
    except InvalidVersion:
        return SpecifierSet()


def wheels_of(case: Case, name: str, releases: SpecifierSet) -> Wheels | None:
    """Look a requirement up. None where we are offline, or the index does not answer."""
    lookup, machine = case.situation.lookup, case.context.machine
    if lookup is None:
        return None
    try:
        files = lookup.files(name)
    except CannotRunError as error:
        trace(f"the wheels of {name} are not known: {error.message}")
        return None
    allowed = list(releases.filter(files))
    if not releases:
        allowed = allowed[-1:]  # an installer tries the newest
    pythons = set()
    for version in allowed:
        pythons |= _pythons(files[version], machine)
    platforms = " ".join(file.filename for each in allowed for file in files[each] if file.is_wheel)
    systems = [
        OS_NAMES[os] for os, word in _PLATFORMS.items() if re.search(rf"-\w*{word}", platforms)
    ]
    later = None
    for version in files:
        is_later = bool(allowed) and version > allowed[-1] and not version.is_prerelease
        if is_later and machine.python in _pythons(files[version], machine):
            later = str(version)
            break
    return Wheels(
        requirement=f"{name}{releases}",
        machine=machine,
        exists=bool(allowed),
        pythons=tuple(python for python in _IN_ORDER if python in pythons),
        systems=tuple(systems),
        later=later,
    )


def _pythons(files: "list[File]", machine: Machine) -> set[str]:
    wheels = [file for file in files if file.is_wheel and not file.yanked]
    return {python for python in _IN_ORDER for file in wheels if _suits(file, python, machine)}


def _suits(wheel: "File", python: str, machine: Machine) -> bool:
    interpreter, abi, platform = wheel.filename.removesuffix(".whl").split("-")[-3:]
    if platform != "any":
        if machine.os and _PLATFORMS[machine.os] not in platform:
            return False
        if not re.search(_ARCHS.get(machine.arch or "", ""), platform):
            return False
    try:
        if f"{python}.99" not in SpecifierSet(wheel.requires_python or ""):
            return False
    except InvalidSpecifier:  # installers ignore it too
        pass
    built_for = re.fullmatch(r"cp3(\d+)", interpreter)
    if built_for is None:
        return "py3" in interpreter
    minor, least = int(python.partition(".")[2]), int(built_for[1])
    return minor == least or (abi == "abi3" and minor > least)
