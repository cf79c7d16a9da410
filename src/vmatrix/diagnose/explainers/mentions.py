"""Where the project's own files name a missing path: the line to change, or the one to read."""

import re

from vmatrix.diagnose.explainers.places import is_written
from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.surroundings import Surroundings

_SETTINGS = (".yaml", ".yml", ".json", ".toml", ".sh")
_DOCUMENTS = (".md", ".rst")
_SHORTEST = 6
"""A shorter name, such as "data", stands in too many lines to tell anything."""


def way_to_it(surroundings: Surroundings, failure: Failure, path: str) -> str | None:
    """Say how to reach the project's file that the missing path seems to mean."""
    root = surroundings.root
    if root is None or is_written(failure):
        return None
    plain = path.replace("\\", "/")
    inside = plain.removeprefix(f"{root.as_posix()}/")
    parts = [part for part in inside.split("/") if part not in ("", ".", "..")]
    found = surroundings.own_paths_like(parts) if parts else []
    if len(found) != 1:
        return None
    if found[0] != root / plain:
        return f"If you mean {found[0]}, give that path."
    if inside != plain:
        return "Start the job again, as it is there now."
    if failure.began_in_a_notebook:
        return f"Run %cd {root} first, or give the whole path."
    return f"Start the job again, from {root}."


def of_path(surroundings: Surroundings, path: str) -> str | None:
    """Say which setting holds the path, which document speaks of it, and where its namesake is."""
    root = surroundings.root
    if root is None:
        return None
    plain = path.replace("\\", "/").removeprefix(f"{root.as_posix()}/").removeprefix("./")
    parts = plain.split("/")
    namesake = surroundings.own_file(parts[-1])
    if namesake == root / plain:
        return f"{namesake} is there now."
    remarks = [_in_settings(surroundings, parts), _in_documents(surroundings, parts)]
    if packed := surroundings.own_file(f"{parts[-1]}.zip"):
        remarks.append(f"The project has it packed, as {packed}: unpack that.")
    elif namesake and namesake.is_file():
        remarks.append(f"The project has a file of that name at {namesake}, which may be another.")
    return " ".join(filter(None, remarks)) or None


def _in_settings(surroundings: Surroundings, parts: list[str]) -> str | None:
    """Look for the path and then for its folders, as the code often adds the file's name."""
    starts = ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]
    for start in starts[:3]:
        whole_value = rf"""(?<![\w/.-])(?:\./)?{re.escape(start)}/?(?=["',\s]|$)"""
        if len(start) >= _SHORTEST and (places := surroundings.lines_with(whole_value, _SETTINGS)):
            return f"{start} is set in {_listed(places)}."
    return None


def _in_documents(surroundings: Surroundings, parts: list[str]) -> str | None:
    """Look for the file's name, and then for its folder's."""
    for name in reversed(parts[-2:]):
        whole_name = rf"(?<![\w.-]){re.escape(name)}(?![\w-])"
        if len(name) >= _SHORTEST and (places := surroundings.lines_with(whole_name, _DOCUMENTS)):
            return f"{places[0]} speaks of {name}."
    return None


def _listed(places: list[str]) -> str:
    if len(places) <= 3:
        return ", ".join(places)
    return f"{places[0]} and {len(places) - 1} more files"
