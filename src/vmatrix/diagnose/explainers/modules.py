"""A missing module: a distribution to install, a part that is gone, or one that nothing places."""

import re
import sys

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers import builds, histories, names, own_modules
from vmatrix.diagnose.failure import Failure, Frame, last_frame
from vmatrix.diagnose.findings import Remedy
from vmatrix.infer import distribution_of
from vmatrix.infer.rows import package_rows
from vmatrix.project.constraint import TORCH_FAMILY

_NO_MODULE = re.compile(
    r"""[Nn]o module named \\?['"\u2018]?([A-Za-z_]\w{0,80}(?:\.\w{1,80}){0,12})"""
)
_COMPILED = re.compile(
    r"_C|_[a-z_]*(ext|core|umath|backend|binding|cpp|pybind|internal|imaging)\w*"
)
_INSTALLS_ALL = (
    "If other requirements are missing too, install the project's, all at once, with the Python "
    "version that it names, and read that install's output to its end."
)


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain "No module named"."""
    found = _NO_MODULE.search(failure.message)
    if not found:
        return None
    module = found[1]
    top = module.partition(".")[0]
    if failure.name == "ImportError" and failure.message == f"No module named {module}":
        return _under_python_2(case, failure, module)
    if top in sys.stdlib_module_names:
        return names.not_in_this_python(failure, module)
    if _is_unpickling(failure) and not distribution_of(case.matrix, top):
        return _pickled(failure, module)
    # pyannote.core is missing, even beside a checkout of pyannote.audio
    if not _is_a_member(case, module) and (own := own_modules.explain(case, failure, module)):
        return own

    distribution = _distribution(case, module)
    if distribution is None:
        return _unplaced(case, failure, module)
    if _is_a_part(case, module):
        return _part_missing(case, failure, module, distribution)
    return _not_installed(case, failure, module, distribution)


def _under_python_2(case: Case, failure: Failure, module: str) -> Explanation:
    inspect = case.python("--version")
    return explanation(
        failure,
        Weight.REASONED,
        cause="module-missing",
        kind="environment",
        problem=f"{module} is not installed for the Python that ran, and only Python 2 words the "
        "message so.",
        fix="Activate the project's Python 3 environment, or start the job with python3, and "
        "install the project's requirements there. If it is written for Python 2, install them "
        f"with python2 -m pip; if {module} is its own, run it from a clone.",
        remedy=Remedy(inspect=(inspect,)),
    )


def _is_unpickling(failure: Failure) -> bool:
    return bool(failure.frames) and failure.frames[-1].module == "torch.serialization"


def _pickled(failure: Failure, module: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=f"The checkpoint holds objects of {module}, a module of the code that saved it.",
        fix="No package will help. Load it from that project's top folder, or with that folder on "
        "PYTHONPATH. If it is another project's checkpoint, use one that was made for this.",
    )


def _distribution(case: Case, module: str) -> str | None:
    """Name a module's distribution, by the environment, a row or the project's own files."""
    top = module.partition(".")[0]
    known = distribution_of(case.matrix, module)
    is_namespace = known and not distribution_of(case.matrix, top)
    if not is_namespace and (holder := case.surroundings.holder(top)):
        return holder.name
    if known and top not in case.rules.own_modules:
        return known
    declared = case.surroundings.requirement_for(top)
    return declared.name if declared else None


def _is_a_member(case: Case, module: str) -> bool:
    """Say whether a module is a distribution of its own within a namespace."""
    return "." in module and module in package_rows(case.matrix).providers


def _is_a_part(case: Case, module: str) -> bool:
    """Say whether the module's parent was imported, and belongs to the same distribution."""
    parent = module.rpartition(".")[0]
    if not parent:
        return False
    return distribution_of(case.matrix, parent) == distribution_of(case.matrix, module)


def _not_installed(case: Case, failure: Failure, module: str, distribution: str) -> Explanation:
    environment = case.situation.environment
    if environment and (present := environment.get(distribution)):
        return _installed_after_all(case, failure, module, present.name, present.version)

    remedy = Remedy(install=(distribution,))
    problem = f"{module} comes from the package {distribution}, which is not installed for the "
    problem += "Python that ran."
    if declared := case.surroundings.requirement_for(distribution):
        problem += f" The project asks for it, in {declared.origin}."
        # One that is tied to an index of the project's must not be taken from the default one.
        remedy = Remedy() if declared.index else Remedy(install=(declared.requirement,))
    if distribution in TORCH_FAMILY:
        remedy = Remedy(torch=f"=={case.context.torch}" if case.context.torch else "any")
    fix = (
        f"Install {distribution} with that very Python, or start the job with the environment or "
        f"launcher that has it. {_INSTALLS_ALL}"
    )
    if failure.frames and failure.frames[-1].is_a_launcher:
        fix += " The package's own command was found, so its install is broken: if that does "
        fix += "not help, make the environment again, at a path of ASCII letters."
    if need := builds.usual_need(case, distribution):
        fix += f" Where {distribution} has no wheel, its build needs {need.needs}. {need.fix}"
    return explanation(
        failure,
        Weight.REASONED,
        cause="module-missing",
        kind="environment",
        problem=problem,
        fix=fix,
        remedy=remedy,
        confirmed=f"{case.python()} has no {distribution}." if environment else None,
    )


def _installed_after_all(
    case: Case, failure: Failure, module: str, distribution: str, version: str
) -> Explanation:
    """The distribution is installed here: so its files are gone, or another Python ran."""
    python = case.python()
    if case.surroundings.installed_module(module.partition(".")[0]):
        return explanation(
            failure,
            Weight.REASONED,
            cause="wrong-python",
            kind="environment",
            problem=f"{python} can find {module}, so the job ran with another Python, or before "
            "it was installed.",
            fix=f"Start the job with {python}, or give --python the one that ran it.",
            confirmed=f"{distribution} {version} is installed.",
        )
    if moved := histories.looked_up(case, failure, None):
        return moved
    return _damaged(failure, module, distribution, f"{distribution} {version} is installed.")


def _part_missing(case: Case, failure: Failure, module: str, distribution: str) -> Explanation:
    if module.partition(".")[2] == "src":  # only a clone has one, and the package hides the clone
        return _part_of_unknown(case, failure, module, None)
    if _COMPILED.fullmatch(module.rpartition(".")[2]):
        return _damaged(failure, module, distribution, None)
    importer = last_frame(failure, "project", "package")
    if importer and importer.package == module.partition(".")[0]:
        return _damaged(failure, module, distribution, None)  # it lacks a file of its own
    return histories.looked_up(case, failure, None) or names.in_another_release(
        case, failure, module.partition(".")[0], f"the module {module}"
    )


def _damaged(
    failure: Failure, module: str, distribution: str, confirmed: str | None
) -> Explanation:
    remedy, undecided = Remedy(reinstall=(distribution,)), None
    if distribution in TORCH_FAMILY:
        remedy = Remedy(remove=(distribution,), torch="any")
    elif _COMPILED.fullmatch(module.rpartition(".")[2]):
        undecided = (
            f"If installing {distribution} builds it from source, it has no wheel for this system "
            "and left its compiled part out: use a system that it supports (on Windows, WSL)."
        )
    return explanation(
        failure,
        Weight.REASONED,
        cause="package-damaged",
        kind="environment",
        problem=f"{distribution} is there without its {module}: its files are incomplete, or were "
        "installed for another Python.",
        fix=f"Reinstall {distribution} with the Python that runs the job. If the file is still "
        "missing, that release was published without it: take a later one.",
        remedy=remedy,
        confirmed=confirmed,
        undecided=undecided,
    )


def _unplaced(case: Case, failure: Failure, module: str) -> Explanation:
    """Explain a module that nothing places. Its likely package is named, and never installed."""
    top = module.partition(".")[0]
    importer = last_frame(failure, "project", "package")
    if "." in module:
        return _part_of_unknown(case, failure, module, importer)
    package = (importer and importer.package) or top
    if top.startswith("_") and package != top:
        return _compiled_for_another_python(failure, top, package)
    if package != top and package.lower() == top.lower():
        return _misspells_itself(failure, package, top)
    if by_address := case.surroundings.address_for(top):
        return _from_an_address(failure, top, by_address.origin)
    if top in case.rules.cloned_modules:
        return _not_cloned(failure, top)
    if top in case.rules.own_modules:
        return own_modules.by_its_name(failure, top, importer)

    guess = " or ".join(_members(case, top)) or top.strip("_").replace("_", "-")
    problem = f"{top} is not installed for the Python that ran."
    undecided = confirmed = None
    inspect: tuple[str, ...] = ()
    if importer and importer.owner == "package":
        problem += f" The package {importer.package} imports it."
    elif case.surroundings.root:
        confirmed = f"The project has no {top} of its own, and does not declare one."
    else:
        inspect = (case.again("--project", "."),)
        undecided = (
            f"It may instead be the project's own: if it has a folder or file {top}, put the "
            f"folder above that on PYTHONPATH. In the project's folder, this tells: {inspect[0]}"
        )
    return explanation(
        failure,
        Weight.REASONED,
        cause="module-missing",
        kind="environment",
        problem=problem,
        fix="Install the project's requirements there, or start the job with the environment or "
        f"launcher that has them. If they lack it, its package is probably named {guess}: check "
        "that in the project's documentation before you install it, as a like name can be a "
        "stranger's. If your task does not need it, update the project or take that import out.",
        remedy=Remedy(inspect=inspect),
        undecided=undecided,
        confirmed=confirmed,
    )


def _compiled_for_another_python(failure: Failure, module: str, package: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="package-damaged",
        kind="environment",
        problem=f"{package} imports {module}, which by its name is a compiled part. That was not "
        "built, or was built for another version of Python.",
        fix=f"Install {package} again with --force-reinstall, from its build for this Python and, "
        "if it uses torch, this torch.",
    )


def _misspells_itself(failure: Failure, package: str, spelling: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="package-bug",
        kind="environment",
        problem=f"The installed {package} imports itself as {spelling}, in other capitals.",
        fix=f"Update {package}, or install it from its repository.",
    )


def _members(case: Case, namespace: str) -> list[str]:
    """List the distributions that share a top-level name, as pyannote's do."""
    rows = package_rows(case.matrix).providers
    return [names[0] for module, names in rows.items() if module.startswith(f"{namespace}.")]


def _from_an_address(failure: Failure, top: str, origin: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="module-missing",
        kind="environment",
        problem=f"{top} is not installed for the Python that ran.",
        fix=f"Install it from the address in {origin}, with that very Python. Do not install it by "
        "name: that package may be a stranger's.",
        confirmed=f"{origin} takes {top} from its repository.",
    )


def _not_cloned(failure: Failure, top: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="module-missing",
        kind="environment",
        problem=f"{top} is used from a clone of its repository, which is not installed or not on "
        "Python's path.",
        fix=f"Do not install {top} by name: that package may be a stranger's. Clone its "
        "repository and run pip install -e . there, or put the clone's top folder on PYTHONPATH. "
        "If a requirements file of the project gives its git address, install that file. Use the "
        "very Python that runs the job.",
    )


def _part_of_unknown(
    case: Case, failure: Failure, module: str, importer: Frame | None
) -> Explanation:
    """Something named like the module's parent was imported, and we do not know what."""
    top = module.partition(".")[0]
    inspect = case.python("-c", f"import {top}; print({top})")
    if importer and importer.package == top:
        return _lacks_its_own(failure, top, module)
    # A package that imports by a name which it was given is loading the project's own module.
    is_by_name = any(frame.function == "import_module" for frame in failure.frames[-5:])
    if importer and importer.owner == "package" and not is_by_name:
        return names.in_another_release(case, failure, top, f"the module {module}")
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project" if top in case.rules.own_modules else "environment",
        problem=f"Python found something named {top}, which has no {module}: an installed package "
        "in place of the project's own folder, or an incomplete or outdated copy.",
        fix="Get a whole, current copy of the project (git clone --recursive, as an archive may "
        f"lack folders), uninstall any {top} that came from an index, and start from the copy's "
        "top folder with that folder first on PYTHONPATH, or after pip install -e . there. If "
        f"{top} is a library, install the release that the project names. If the project has "
        "moved that file, import it from its new place; if it was never published, take its "
        "import out.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"This shows where it is found: {inspect}",
    )


def _lacks_its_own(failure: Failure, top: str, module: str) -> Explanation:
    """Explain a package that no row knows, and that imports a part of itself that is not there."""
    if _COMPILED.fullmatch(module.rpartition(".")[2]):
        problem = (
            f"The installed {top} lacks {module}, its compiled part: it is a build without one, or "
            "that failed to compile."
        )
        fix = (
            f"Uninstall every package that holds {top}, also a lite one, and install the full "
            "build that its README gives for this torch, CUDA and Python. Where there is none, "
            "build it with --no-build-isolation, and read that build's output."
        )
    else:
        problem = (
            f"The installed {top} imports its own {module}, which it lacks: it was published or "
            "installed without that file."
        )
        fix = (
            f"Install the newest release of the package that holds {top}, with --force-reinstall. "
            "If that lacks the file too, install a clone with pip install -e ."
        )
    return explanation(
        failure,
        Weight.REASONED,
        cause="package-damaged",
        kind="environment",
        problem=problem,
        fix=fix,
    )
