"""The project's own checks and slips, where nothing more is known than the exception's type."""

import re

from vmatrix.diagnose.explainers.own_code.fault import Fault, Site
from vmatrix.diagnose.explainers.own_code.values import not_loaded

_INSTRUCTS = re.compile(
    r"(?i)\b(must|should|please|need to|needs|required?|expect(s|ed)|invalid|unsupported"
    r"|unknown(?! error)"
    r"|supported|only|at least|too (long|short)|empty|try (reduc|increas)ing)\b|\u8bf7"
)
_LISTS_WHAT_IT_REFUSES = re.compile(r"('[\w.-]+').*\[.*\1")
_MEMBER_GONE = r"'([A-Z]\w+)' object has no attribute '(\w+)"
_OF_PYTHON = re.compile(r"unpack|invalid literal|^\[(Errno|WinError)")


def arguments_misplaced(site: Site) -> Fault | None:
    if site.name not in ("ValueError", "IndexError") or "sys.argv[" not in site.code:
        return None
    return Fault(
        cause="wrong-usage",
        problem="The script's arguments are not in the places where it reads them. Most often "
        "one was left empty, or a space in a path or a name has split one in two.",
        fix="Give every argument that the project's own command gives (in a web UI, fill in every "
        "field, with 0 for the GPU's number), and use folders and an experiment name without "
        "spaces, or quote them.",
    )


def not_json(site: Site) -> Fault | None:
    if site.name != "JSONDecodeError" or not site.frame:
        return None
    if site.mentions(r"\.json\(\)|resp|request"):
        return Fault(
            cause="server-failed",
            problem="A server's reply is not JSON: it is an error page, or a proxy's.",
            fix="Turn any proxy or VPN off, check the address, and read the server's own log.",
        )
    return Fault(
        cause="config-mismatch",
        problem="A file that is read as JSON is empty, cut short, or of another kind.",
        fix=f"Open the file that {site.where} reads. Download or generate it again, and check "
        "that the model's and the configuration's paths are not swapped.",
    )


def check_failed(site: Site) -> Fault | None:
    if not site.frame:
        return None
    said = site.failure.headline
    if site.name == "AssertionError" and re.search(
        r"(?i)(has|is)_?(loaded|initiali)|check_model", site.code
    ):
        return not_loaded("The check that the model is ready failed", site)
    if site.name == "AssertionError":
        condition = site.code.removeprefix("assert").strip(" (")
        is_shown = site.code.startswith("assert") and condition
        asked = said or (f"it needs {condition}" if is_shown else "")
        return Fault(
            cause="check-failed",
            problem="One of the project's own checks of its input or settings failed"
            + (f": {asked}" if asked else "."),
            fix=f"Change the input or the setting so that the check at {site.where} holds. If "
            "they are the project's own examples, update the project.",
            vague=True,
        )
    # Where the log leaves the code out, only a RuntimeError is likelier to be an operator's.
    # Before 3.8, Python shows the last line of a statement, which closes more than it opens.
    is_hidden = not site.code or site.code.count(")") > site.code.count("(")
    is_raised = site.code.startswith("raise") or (
        is_hidden
        and site.name != "RuntimeError"
        and instructs(said)
        and not _OF_PYTHON.search(said)
    )
    is_its_own = is_raised and site.is_innermost
    if not is_its_own or not _is_a_refusal(site):
        return None
    quotes = ""
    if (site.frame.file[1:3] == ":\\" and "'" in said) or _LISTS_WHAT_IT_REFUSES.search(said):
        quotes = " In cmd, put arguments in double quotes: single ones become part of the value."
    return Fault(
        cause="check-failed",
        problem=f"The project refused its input or a setting, in its own words: {said}",
        fix=f"Give it what the message asks for; {site.where} shows what it checks. If you gave "
        "no such value, update the project and its model's files." + quotes,
        sure=site.name != "TypeError",  # which is also how a release refuses an older call
        vague=True,
    )


def _is_a_refusal(site: Site) -> bool:
    said = site.failure.headline
    if site.name in ("TypeError", "IndexError", "KeyError"):  # Python words most of these itself
        return site.code.startswith("raise") and instructs(said) and "BaseException" not in said
    if site.name in ("RuntimeError", "Exception", "Error", "OSError"):
        return instructs(said)
    return site.name in ("ValueError", "NotImplementedError")


def instructs(message: str) -> bool:
    """Say whether a message tells what was wrong with an input, and not only that a step failed."""
    return bool(_INSTRUCTS.search(message))


def call_out_of_step(site: Site) -> Fault | None:
    """Recognise a call that was written for another version of what it calls."""
    if not site.frame:
        return None
    if found := site.says("TypeError", r"([\w.]+)\(\) missing \d+ required [\w -]+: (.{1,100})"):
        problem, step = f"{found[1]}() is called without {found[2]}", f"pass {found[2]}"
    elif found := site.says("TypeError", r"([\w.]+)\(\) got an unexpected [\w ]+('\w+')"):
        problem, step = f"{found[1]}() does not take {found[2]}", f"take {found[2]} out"
        if found[1].endswith("forward"):
            step = (
                f"print the module, to see that it is the one meant and not in a wrapper; or {step}"
            )
    elif found := site.says("TypeError", r"([\w.]+)\(\) (takes [\w ]+ positional arguments?)"):
        problem, step = f"{found[1]}() {found[2]}", "pass only those"
    elif found := site.says("ValueError", r"values to unpack \(expected (\d+)"):
        problem, step = f"The line expects {found[1]} values", "unpack as many as are returned"
    elif found := site.says("AttributeError", _MEMBER_GONE):
        problem, step = f"There is no {found[2]} in {found[1]}", f"see that a {found[1]} is meant"
        step += ", and use a name that it has (dir() lists them)"
        step += f". If a step that loads something should have set {found[2]}, mend its error"
    else:
        return None
    return Fault(
        cause="project-bug",
        problem=f"{problem}: a slip, or the line was written for another version of what it uses.",
        fix=f"At {site.where}, {step}. Or bring the two to one version: update the project, and "
        "install the release that it pins, or the checkout itself, in place of any other copy.",
        sure=False,
    )


def any_other(site: Site) -> Fault | None:
    if not site.frame:
        return None
    said = site.failure.headline
    if site.name == "KeyError":
        return Fault(
            cause="project-bug",
            problem=f"The project looks up {site.message[:60]}, which is not in its settings, its "
            "data or its table.",
            fix="Update the project, and use the settings and the model's files that go with that "
            f"version. Or add that key to what {site.where} reads, or use one that is there.",
            vague=True,
        )
    if site.name in ("IndexError", "ZeroDivisionError"):
        return Fault(
            cause="project-bug",
            problem="The project's code met an empty or shorter value than it expects, such as a "
            "folder with no checkpoint or clips in it.",
            fix="Update the project, and try an ordinary input of a few seconds or sentences. "
            f"Otherwise see at {site.where} what came out empty, and supply or skip it.",
            sure=site.name == "ZeroDivisionError",
            vague=True,
        )
    if site.name == "FileExistsError":
        return Fault(
            cause="project-bug",
            problem="The code makes a file or a folder that an earlier run has left there.",
            fix="For a folder that may be used again, pass exist_ok=True to makedirs or mkdir at "
            f"{site.where}. Or move it away, or choose another name for the run.",
        )
    is_sure = site.failure.type.startswith("sqlite3.") or site.name == "RecursionError"
    if is_sure or site.name in ("TypeError", "AttributeError", "ValueError"):
        return Fault(
            cause="project-bug",
            problem=f"The project's line ended in {site.name}" + (f": {said}" if said else "."),
            fix="If you did not write it, update the project, and install the versions that it "
            f"pins. Otherwise mend the line at {site.where}, or its input.",
            sure=is_sure,
            vague=True,
        )
    return None
