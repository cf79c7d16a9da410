"""A missing module that the project's files, or its frames' folders, show to be its own."""

import os
import re
from pathlib import Path

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.failure import Failure, Frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.infer import distribution_of


def explain(case: Case, failure: Failure, module: str) -> Explanation | None:
    """Explain why Python did not find the project's module. None: it is not the project's."""
    top = module.partition(".")[0]
    if path := case.surroundings.own_module(top):
        return _own_here(case, failure, module, path) if _is_meant(case, top, path) else None
    folder = _folder_in_log(case, failure, top) or _clone_in_log(case, failure, module)
    return _own_in_log(case, failure, module, folder) if folder else None


def by_its_name(failure: Failure, top: str, importer: Frame | None) -> Explanation:
    """Explain a module that only its name, such as utils or text, shows to be a project's own."""
    if importer and importer.package and "import_module(" in (importer.code or ""):
        importer = None  # it imports a name that it was given, as a server does its app's
    if importer and importer.package:
        return explanation(
            failure,
            Weight.REASONED,
            cause="import-path",
            kind="environment",
            problem=f"The installed {importer.package} imports {top}, a name that projects give "
            "their own folders, so it was written to be run from its clone.",
            fix=f"Do not install a package named {top}. If {importer.package} has a folder of that "
            f"name, import it as {importer.package}.{top}. Or clone the project, and start it with "
            "the clone's top folder on PYTHONPATH.",
        )
    above = _folder_above(importer)
    likeliest = f" (perhaps {above}, or one above it)" if above else ""
    fix = (
        f"No package will help: do not install one named {top}. Put the folder that holds {top} "
        f"or {top}.py{likeliest} on PYTHONPATH, and start the job from the project's top folder. A "
        "bundled Python ignores the variable: add the folder to its ._pth file. If there is no "
        f"{top}, update the whole checkout, with git submodule update --init --recursive."
    )
    if importer and not importer.file.isascii():
        fix += " First move it to a path of ASCII letters: a .pth file loses a folder with others."
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=f"{top} is a name that projects give their own code, and Python did not find it: "
        "its folder is not on the path, or the checkout lacks it.",
        fix=fix,
        remedy=Remedy(env={"PYTHONPATH": "."}),
    )


def _folder_above(frame: Frame | None) -> str | None:
    """Name the folder above a script's own, which Python does not search."""
    found = re.fullmatch(r"(.+?)(?:[/\\]+[^/\\]+){2}", frame.file) if frame else None
    return found[1] if found else None


def _is_meant(case: Case, top: str, path: Path) -> bool:
    """Tell the project's module from a file deep in it that only shares a library's name."""
    if not distribution_of(case.matrix, top) and not case.surroundings.requirement_for(top):
        return True
    root = case.surroundings.root
    return path.is_dir() and root is not None and path.parent in (root, root / "src")


def _folder_in_log(case: Case, failure: Failure, top: str) -> str | None:
    """Find, in the project's frames, the folder that holds a folder named like the module."""
    is_library = bool(distribution_of(case.matrix, top))
    for frame in failure.frames:
        if frame.owner != "project" or top not in frame.parts[:-1]:
            continue
        *_, innermost = re.finditer(rf"(?:^|[/\\]+){re.escape(top)}(?=[/\\])", frame.file)
        folders = frame.parts[:-1]
        is_the_clone = folders[-1] == top and not any(top in each for each in folders[:-1])
        # ~/whisper/app.py may well import the library that its folder is named after.
        if not (is_library and is_the_clone):
            return frame.file[: innermost.start()] or "."
    return None


def _clone_in_log(case: Case, failure: Failure, module: str) -> str | None:
    """Find a clone named after the module, such as Fish-Speech-main for fish_speech."""
    if "." in module or distribution_of(case.matrix, module) or case.surroundings.root:
        return None
    name = re.escape(module).replace("_", "[-_]")
    pattern = re.compile(rf"(?i).*[/\\]{name}(?:-main|-master)?(?=[/\\])")
    for frame in failure.frames:
        found = pattern.match(frame.file) if frame.owner == "project" else None
        # Below a folder of that name, another that only starts with it is another project's clone.
        if found and not re.search(rf"(?i)[/\\]{name}[-_]\w", frame.file[found.end() :]):
            return found[0]
    return None


def _holds_the_script(folder: str, failure: Failure) -> bool:
    script = failure.frames[0]
    return script.function == "<module>" and script.file[len(folder) + 1 :] == script.parts[-1]


def _not_beside_the_script(failure: Failure, top: str, folder: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="checkout-incomplete",
        kind="project",
        problem=f"{top} is the project's own code, and was not found beside the script in "
        f"{folder}, where Python looks first.",
        fix="No package from an index will help. Clone the project again, whole, and run pip "
        f"install -e . in it; or put the folder that holds {top}, such as src, on PYTHONPATH. "
        "A bundled Python looks in neither place: add the folder to its ._pth file.",
    )


def _own_in_log(case: Case, failure: Failure, module: str, folder: str) -> Explanation:
    top = module.partition(".")[0]
    if module == top and _holds_the_script(folder, failure):
        return _not_beside_the_script(failure, top, folder)
    problem = f"{top} is the project's own folder, in {folder}, which is not on Python's path."
    undecided = None
    inspect: tuple[str, ...] = ()
    if_absent = f" If it has no {module.replace('.', '/')}, clone or download it again, whole."
    if "." in module:
        problem = (
            f"{top} is the project's own folder, in {folder}. Python found another {top} first, "
            f"or the checkout lacks {module}."
        )
        inspect = (case.python("-c", f"import {top}; print({top}.__path__)"),)
        undecided = f"This shows which {top} is found: {inspect[0]}"
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=problem,
        fix="No package from an index will help. Put that folder on PYTHONPATH or, if the project "
        "has a setup.py or a pyproject.toml, run pip install -e . in it." + if_absent,
        remedy=Remedy(env={"PYTHONPATH": folder}, inspect=inspect),
        undecided=undecided,
    )


def _own_here(case: Case, failure: Failure, module: str, path: Path) -> Explanation:
    top, *inner = module.split(".")
    root = case.surroundings.root or path.parent
    sought = path.joinpath(*inner)
    if inner and not sought.is_dir() and not sought.with_suffix(".py").is_file():
        return _own_part_missing(failure, module, sought)

    is_package = any((root / name).is_file() for name in ("setup.py", "pyproject.toml"))
    if is_package and path.is_dir() and path.parent in (root, root / "src"):
        remedy = Remedy(editable=(str(root),))
        fix = "No package from an index will help. Install the project itself, in place."
    else:
        remedy = Remedy(env={"PYTHONPATH": os.fspath(path.parent)})
        fix = f"No package will help. Put {path.parent} on PYTHONPATH."
    problem = f"{top} is the project's own module, and its folder is not on Python's path."
    if inner:  # Python names the first part that is missing, so it did find a module named top
        problem = f"The job found another {top} first, or ran in a copy that lacks {module}."
        fix += (
            " If the job ran in a clone, see that those files are committed: a rule such as data/ "
            "in .gitignore hides every folder of that name."
        )
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=problem,
        fix=fix,
        remedy=remedy,
        confirmed=f"The project has {path}.",
    )


def _own_part_missing(failure: Failure, module: str, sought: Path) -> Explanation:
    if sought.with_suffix(".pyx").is_file():
        problem = f"{module} is compiled from {sought.name}.pyx, and has not been built."
        fix = "Build it, as vmatrix setup --project . does."
    else:
        problem = f"{module} is a part of the project that this checkout lacks."
        fix = "Update the checkout with its submodules, or run the step that generates that file."
    return explanation(
        failure,
        Weight.REASONED,
        cause="checkout-incomplete",
        kind="project",
        problem=problem,
        fix=f"No package will help. {fix}",
        confirmed=f"There is no {sought}.py.",
    )
