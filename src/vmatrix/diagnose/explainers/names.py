"""A name or an argument that a package has lost, or does not have yet."""

import datetime
import re
import sys

from packaging.requirements import Requirement

from vmatrix.diagnose.case import Case, Explanation, Weight, explanation
from vmatrix.diagnose.explainers import cures, histories, shadows
from vmatrix.diagnose.explainers.lacks import Lack, caller_of, distribution_at, raised_in, read_lack
from vmatrix.diagnose.explainers.own_code.data import spreads_settings
from vmatrix.diagnose.explainers.own_code.fault import Site
from vmatrix.diagnose.explainers.own_code.values import model_never_set
from vmatrix.diagnose.failure import Failure
from vmatrix.diagnose.findings import Remedy
from vmatrix.infer import distribution_of


def explain(case: Case, failure: Failure) -> Explanation | None:
    """Explain an import, an attribute or a call that the installed release does not take."""
    if "partially initialized" in failure.message and failure.frames:
        return _circular(failure)
    lack = read_lack(case, failure)
    if lack is None:
        return None
    if _is_looked_up_by_a_setting(failure):
        return _setting_names_nothing(failure, lack.what)
    if lack.module and f"'{lack.module}' (unknown location)" in failure.message:
        return _bare_folder(case, failure, lack.module)
    if lack.module and lack.is_installed_twice:
        return _installed_twice(failure, lack.module, lack.what)
    if lack.is_own:
        return _within_the_project(failure, lack)
    if lack.module and lack.may_be_own:
        return _of_unknown_owner(case, failure, lack.module, lack.what)
    if lack.module == "datetime" and hasattr(datetime.datetime, lack.what.rpartition(".")[2]):
        return _module_for_its_class(failure, lack.what)
    if lack.module in sys.stdlib_module_names:
        return not_in_this_python(failure, lack.what)
    if lack.module and (found := shadows.namesake(case, failure, lack.module)):
        return found
    if lack.module and lack.what.endswith("__version__"):
        package = distribution_of(case.matrix, lack.module)
        return _at_odds_with_itself(failure, package or lack.module, lack.what, known=bool(package))
    if found := histories.looked_up(case, failure, lack.dotted):
        return found
    if model_never_set(Site(failure=failure, frame=caller_of(failure, besides=None))):
        return None
    if " required positional " in failure.message and raised_in(failure, "project"):
        return None  # whatever the release, passing the argument mends the project's call
    if _may_be_a_column(failure, lack):
        return _column_absent(failure, lack.what.removeprefix("DataFrame."))
    if lack.module:
        return in_another_release(case, failure, lack.module, lack.what)
    if lack.callee and raised_in(failure, "project"):
        return _callee_unknown(case, failure, lack)
    return _between_packages(case, failure, lack)


def _is_looked_up_by_a_setting(failure: Failure) -> bool:
    """Say whether the project asked a module for a name that the code itself does not spell."""
    last = failure.frames[-1] if failure.frames else None
    if last is None or last.owner != "project" or not failure.message.startswith("module '"):
        return False
    return bool(re.search(r"""getattr\([\w.]+, *[^"' ]""", last.code or ""))


def _may_be_a_column(failure: Failure, lack: Lack) -> bool:
    """Say whether the project reads an attribute of a table, and neither calls nor indexes it."""
    owner, _, name = lack.what.partition(".")
    code = (failure.own_frame.code if failure.own_frame else None) or ""
    is_read = re.search(rf"\.{re.escape(name)}\b(?![(\[])", code)
    return owner == "DataFrame" and bool(is_read) and raised_in(failure, "project")


def _column_absent(failure: Failure, name: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="file-list-malformed",
        kind="project",
        problem=f"The table has no column {name}.",
        fix="Print its columns (df.columns), and use a name that is there. If a step renamed or "
        "removed it, load the table again and run each step once.",
        undecided=f"If {name} is no column of yours, it is an attribute of another pandas.",
    )


def _setting_names_nothing(failure: Failure, what: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="config-mismatch",
        kind="project",
        problem=f"A setting chooses a function or a class by {what}, and there is none.",
        fix="Correct that setting to one of the names that the module has. If the settings came "
        "with a model, use the versions of the project and its libraries that they were made for.",
    )


def in_another_release(case: Case, failure: Failure, module: str, what: str) -> Explanation:
    """Say all that the log shows of a name that an installed package lacks."""
    holder = case.surroundings.holder(module)
    package = holder.name if holder else distribution_of(case.matrix, module) or module
    installed = f"{package} {holder.version}" if holder else f"The installed {package}"
    caller = distribution_at(case, caller_of(failure, besides=module))
    user = caller or "the project"
    if not caller and raised_in(failure, "package") and failure.name == "ImportError":
        return _at_odds_with_itself(failure, package, what, known=bool(holder) or package != module)

    remedy = Remedy(inspect=(case.pip("show", package),))
    matching = f"the {package} that {user} was written for: the one that it pins, or else update "
    matching += f"{package} if it is older than {user}, and go back to one of {user}'s date if it "
    matching += "is newer"
    fix = f"Install {matching}."
    declared = case.surroundings.requirement_for(package)
    if (
        declared
        and holder
        and not declared.index
        and _violates(holder.version, declared.requirement)
    ):
        remedy = cures.installing(case.matrix, [declared.requirement])
        fix = f"Install {declared.requirement}, as {declared.origin} asks."
    elif user != "the project":
        fix = f"Update {user}, whose later releases may do without it. Or install {matching}."
    elif module in case.rules.cloned_modules:
        fix = (
            f"The script is for another version of {package}. Use the script that comes with this "
            f"one, or search {package} for that name and import it from where it is now, or take "
            f"it out. Or check out the commit of {package} that the script was written for."
        )
    undecided = None
    if remedy.inspect:
        undecided = f"{package} may be too new or too old. This gives its version, to compare "
        undecided += f"with its changelog: {remedy.inspect[0]}"
        if user == "the project":
            fix = _own_line_first(module, what, matching) or fix
    return explanation(
        failure,
        Weight.LIKELY if undecided else Weight.REASONED,
        cause="package-mismatch",
        kind="environment",
        problem=f"{installed} lacks {what}, which {user} uses.",
        fix=fix,
        remedy=remedy,
        undecided=undecided,
    )


def _own_line_first(module: str, what: str, matching: str) -> str | None:
    """Give the fix that looks at the project's line before it changes a release, if one fits."""
    if what.startswith("the argument"):
        return f"Take the argument out of the call, if it can do without. Or install {matching}."
    if what.endswith("with these arguments"):
        return (
            "Compare the call with its help(), and pass each argument after the first by name. "
            f"Or install {matching}."
        )
    if member := re.fullmatch(r"([A-Z]\w+)\.(\w+)", what):
        return (
            f"See that the line is meant for a {member[1]}: if {member[2]} belongs to another kind "
            f"of object, or to its items, make or take that first. Otherwise install {matching}."
        )
    if what.startswith("the name ") and "." in what:
        holder = what.removeprefix("the name ").rpartition(".")[0]
        return (
            f"Check that no file or folder of yours is named {module}, and that its README and "
            f"dir({holder}) do not spell the name otherwise or have it in a submodule. "
            f"Otherwise install {matching}."
        )
    return None


def _violates(version: str, requirement: str) -> bool:
    try:
        return not Requirement(requirement).specifier.contains(version, prereleases=True)
    except ValueError:  # a URL, or a version of no standard form
        return False


def _at_odds_with_itself(failure: Failure, package: str, what: str, *, known: bool) -> Explanation:
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-damaged",
        kind="environment",
        problem=f"{package} cannot import {what} from itself: its folder holds files of two "
        "releases, or it was updated under a running Python.",
        fix=f"Restart Python (in a notebook, the runtime). If that is not enough, uninstall "
        f"{package}, delete what is left of its folder, and install it again.",
        remedy=Remedy(reinstall=(package,)) if known else None,
    )


def _between_packages(case: Case, failure: Failure, lack: Lack) -> Explanation | None:
    """Explain a package's call of something whose owner the log does not show."""
    caller = caller_of(failure, besides=None)
    is_plain_data = re.match(
        r"(str|list|dict|u?int\d*|float\d*|tuple|bool|bytes|ndarray|dtype)\.", lack.what
    )
    is_a_model = (failure.frames[-1].module if caller else None) == "torch.nn.modules.module"
    if caller is None or not caller.package or is_plain_data or is_a_model:
        return None
    user = distribution_at(case, caller)
    inspect = case.pip("check")
    fix = (
        "Update the project and install the versions that it pins; without pins, update "
        f"{user}, or take the one of the project's date."
    )
    if lack.callee and failure.own_frame:
        passed = f": {caller.code}" if caller.code else ""
        own = f"If {lack.callee} is your own, give it the parameters that {user} passes{passed}."
        fix = f"{own} Otherwise: {fix}"
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"{user} expects {lack.what}, which is not there. Most often {user} and the code "
        "that it calls, or is called by, are of releases that do not go together.",
        fix=fix,
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"The project may instead have handed {user} the wrong kind of object. This "
        f"lists the packages whose requirements are not met: {inspect}",
    )


def _callee_unknown(case: Case, failure: Failure, lack: Lack) -> Explanation | None:
    """Explain the project's call of a function that may be a library's. None: it is its own."""
    caller = failure.own_frame or failure.frames[-1]  # a decorator's generated frame may follow it
    callee, code = lack.callee or "", caller.code or ""
    if spreads_settings(code):
        return None
    own_names = {frame.function for frame in failure.frames if frame.owner == "project"}
    is_own = callee in own_names - {"__init__"} or f"self.{callee}(" in code or callee == "forward"
    # Libraries drop and rename keywords. Wrong numbers of arguments are more often a slip.
    if is_own or "keyword" not in failure.message or case.surroundings.definition_of(callee):
        return None
    if callee == "__init__" and (made := re.search(r"\b([A-Z]\w+)\(", code)):
        callee = made[1]  # before 3.10, the message leaves the class out
        if case.surroundings.definition_of(callee):
            return None
    inspect = case.again("--here", "--project", ".")
    is_settled = case.surroundings.root is not None
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-mismatch",
        kind="environment",
        problem=f"The project expects {lack.what}, which is not there. Most often {callee} is a "
        "library's, of another release than the project was written for.",
        fix=f"Take that argument out of the call at {caller.where}, if it can do "
        "without. Or update the whole project, with its submodules, and install the versions that "
        f"it pins, above all of the package that {callee} is imported from.",
        remedy=None if is_settled else Remedy(inspect=(inspect,)),
        undecided=None
        if is_settled
        else f"{callee} may be the project's own. In the project's folder, this tells: {inspect}",
    )


def _bare_folder(case: Case, failure: Failure, module: str) -> Explanation:
    """Explain an import from a folder with no __init__.py, which holds no names of its own."""
    inspect = case.python("-c", f"import {module}; print({module}.__path__)")
    package = distribution_of(case.matrix, module)
    fix = (
        "Update the project, and start it from its top folder. If that folder is the right code, "
        "import the name from the file in it that defines it; if it only has the same name, "
        "rename it."
    )
    if package:
        fix = (
            f"If there is a folder named {module} beside the script, rename it or start elsewhere. "
            f"Otherwise install the package that holds {module} again with --force-reinstall: "
            f"{package}, or the fork of it that the project asks for."
        )
    return explanation(
        failure,
        Weight.LIKELY,
        cause="package-damaged" if package else "import-path",
        kind="environment" if package else "project",
        problem=f"The module was found as a plain folder with no __init__.py: a clone or a folder "
        f"named {module} beside the script, or what is left of an installed package.",
        fix=fix,
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"In the script's folder, this shows which folder it is: {inspect}",
    )


def _within_the_project(failure: Failure, lack: Lack) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="checkout-incomplete",
        kind="project",
        problem=f"The project's own {lack.module} lacks {lack.what}: its files are of different "
        f"versions, or another folder's {lack.module} was found first.",
        fix="No package will help. Update the whole checkout, with its submodules, and start the "
        "job from its top folder.",
    )


def _installed_twice(failure: Failure, module: str, what: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=f"The script is in a checkout of {module}, and imports an installed {module} of "
        f"another version, which lacks {what}.",
        fix="Uninstall that one, and install the checkout in its place with pip install -e .",
    )


def _of_unknown_owner(case: Case, failure: Failure, module: str, what: str) -> Explanation:
    """Explain a module that is named like a project's own, where the log omits its file."""
    inspect = case.python("-c", f"import {module}; print({module})")
    return explanation(
        failure,
        Weight.REASONED,
        cause="import-path",
        kind="project",
        problem=f"The {module} that Python found lacks {what}. The log does not show whether it "
        "is the project's own or another of that name.",
        fix="If it is the project's own, restore its files and update the whole checkout. If it is "
        "found in site-packages and the project has its own, uninstall that package; if the "
        "project has none, install the release that it pins. If it is a file of yours, rename it. "
        "A file inside a folder has to be imported by its own name.",
        remedy=Remedy(inspect=(inspect,)),
        undecided=f"In the script's folder, this shows where it is found: {inspect}",
    )


def _circular(failure: Failure) -> Explanation:
    if raised_in(failure, "project"):
        return explanation(
            failure,
            Weight.REASONED,
            cause="project-bug",
            kind="project",
            problem="Two of the project's modules import each other, or a file is named like the "
            "library that it imports.",
            fix="No package will help. Move one of the imports into the function that needs it, "
            "or rename the file.",
        )
    caller = caller_of(failure, besides=None)
    package = caller.package if caller and caller.package else "a package"
    return _at_odds_with_itself(failure, package, "one of its parts", known=False)


def _module_for_its_class(failure: Failure, what: str) -> Explanation:
    return explanation(
        failure,
        Weight.REASONED,
        cause="project-bug",
        kind="project",
        problem=f"The code asks the module datetime for {what}, which its class has.",
        fix="Write datetime.datetime there, or import it with `from datetime import datetime`.",
    )


def not_in_this_python(failure: Failure, what: str) -> Explanation:
    """Explain a part of the standard library that this Python lacks."""
    fix = "Make the environment with the Python that the project names."
    caller = caller_of(failure, besides=None)
    if caller and caller.package:
        fix = (
            f"Update the package that holds {caller.package}, which asks for it and is written for "
            f"another Python, and delete any copy that an old install left. Otherwise: {fix}"
        )
    elif caller:
        fix = f"Check its spelling at {caller.where}. If that is right: {fix}"
    return explanation(
        failure,
        Weight.LIKELY,
        cause="python-mismatch",
        kind="environment",
        problem=f"This Python's standard library lacks {what}.",
        fix=fix,
        undecided="Python's documentation says which versions, and which systems, have it.",
    )
