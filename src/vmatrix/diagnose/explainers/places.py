"""What the form of a missing path, and the call that wanted it, say about why it is missing."""

import re

from vmatrix.diagnose.case import Case
from vmatrix.diagnose.explainers.foreign_paths import written_for
from vmatrix.diagnose.failure import Failure
from vmatrix.model import Record

_PLACEHOLDER = re.compile(
    r"(?i)path[/_]to[/_]|\?\?\?|\[\.\.\.\]|<[\w -]*(?:path|dir|folder|your)[\w -]*>"
    r"|(?:^|/)(?:your[_ -]\w+|(?<!logs/)xxx+)(?=[/.]|$)"  # GPT-SoVITS names a run xxx
)
_WRITES = re.compile(r"^(?:save\w*|mkdir|makedirs|to_csv|write\w*|dump)$")
_OPENS_TO_WRITE = re.compile(r"""open\(.*, ?(?:mode=)?["'][wa]""")
_MODEL_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:(?:pretrain\w*|(?:saved_)?models|checkpoints\w*|ckpts|weights|hub|snapshots)/"
    r"|(?:hubert|contentvec|wav2vec)[\w-]*(?:base|large)[\w-]*(?:/|$))"
)
_SHIPPED = re.compile("/(mute|custom_nodes)/")
_WINDOWS_LONGEST = 260
_STRAYS = (".ipynb_checkpoints", "__MACOSX")
_DATA_FOLDER = re.compile(r"(?i)(?:^|/)(?:data(?:sets?)?(?:_raw)?|dump|wavs?|raw|logs)(?:/|$)")


class Advice(Record, frozen=True, kw_only=True):
    cause: str = "file-missing"
    problem: str
    fix: str
    undecided: str | None = None


def by_form(failure: Failure, path: str) -> Advice | None:
    """Recognise a path that is wrong in itself, whatever kind of file it names."""
    plain = path.replace("\\", "/")
    if failure.name == "NotADirectoryError":
        return Advice(
            problem=f"{path} is, or leads through, a file, where a folder is expected.",
            fix="Give the folder that holds the files. If the code came upon this file in a "
            "folder of speakers' folders, move it into one of those.",
        )
    if re.match(r"https?:/", plain):
        return Advice(
            cause="path-malformed",
            problem="A web address was given where a file on this machine is expected.",
            fix="Download the file, and give its path.",
        )
    if re.match(r"[A-Za-z]:/", plain) and len(re.sub("/+", "/", plain)) >= _WINDOWS_LONGEST:
        return Advice(
            cause="path-malformed",
            problem=f"The path is longer than Windows allows, {_WINDOWS_LONGEST} characters.",
            fix="Move the project to a short folder such as C:\\v, and run the step again.",
        )
    if placeholder := _PLACEHOLDER.search(plain):
        return Advice(
            problem=f"{path} still holds an example's placeholder, {placeholder[0].strip('/')}.",
            fix="Put the real path in its place, in the command or the settings. If that name is "
            "meant, run the step that makes the file.",
        )
    if machine := written_for(failure, path):
        in_wsl = " Under WSL, C:\\ is /mnt/c/." if machine == "Windows" else ""
        return Advice(
            problem=f"{path} is a path of {machine}, and the job ran on another kind of machine.",
            fix="Put this machine's path in its place, in the code, the settings or the file list, "
            "and copy the files here if they are not." + in_wsl,
        )
    if re.match(r"~/|\$\{?\w|%\w+%", plain):
        return Advice(
            cause="path-malformed",
            problem=f"{path} starts with a shorthand that only a shell expands.",
            fix="Write the path out in full.",
        )
    if re.match(r"\d{1,5}/[^/]+\.log$", plain):
        return Advice(
            cause="wrong-usage",
            problem=f"A number stands where the folder of {path} should: the script's arguments "
            "have shifted, most often because a space split a path or a name in two.",
            fix="Use a dataset folder and an experiment name without spaces.",
        )
    if cut := _cut_at_a_space(failure, plain):
        return Advice(
            cause="wrong-usage",
            problem=f"{path} is what is left of {cut} once it is split at its space.",
            fix="Move the project and the dataset to paths without spaces, or quote them.",
        )
    if re.fullmatch(r"[A-Za-z]:/Users/[^/]+/[\w-]+\.log", plain):
        return Advice(
            cause="wrong-usage",
            problem=f"{path} lies in a home folder that does not exist: most often the project's "
            "path was split at a space in the user's name.",
            fix="Move the project and the dataset to paths without spaces.",
        )
    if twice := re.search(r"(\.\w{2,4})\1$", plain):
        return Advice(
            cause="file-list-malformed",
            problem=f"{path} has its ending twice: the code adds {twice[1]} to each name itself.",
            fix=f"Take {twice[1]} off the names in the file list or the setting.",
        )
    if plain.endswith(_STRAYS):
        return Advice(
            problem=f"{path} is a hidden folder that another program left among the data.",
            fix="Delete it: the code takes every entry of that folder for a clip.",
        )
    if re.search(r"/(?:bin|Scripts)/(?:activate|python[\d.]*(?:exe)?)$", plain):
        return Advice(
            problem=f"{path} belongs to an environment that was never made, or only in part.",
            fix="Delete what there is of it and run the project's install step to its end, or "
            "point the script at your own environment.",
        )
    return _not_writable(failure, path) if is_written(failure) else None


def _not_writable(failure: Failure, path: str) -> Advice:
    if _has_stray_backslashes(failure, path):
        return Advice(
            cause="path-malformed",
            problem=f"{path} has backslashes, which part folders only on Windows.",
            fix="Write / in their place, in the code or the settings.",
        )
    if path.endswith(("/", "\\")):
        return Advice(
            problem=f"The code was given the folder {path} to write as a file.",
            fix="Give a file's name after it, with its ending, such as out.wav.",
        )
    return Advice(
        problem=f"The folder that the code writes to does not exist: {path}",
        fix="Create that folder, or choose one that exists, with a short name of plain "
        "letters and no spaces. If the project chose that path itself, update the project.",
    )


def _cut_at_a_space(failure: Failure, plain: str) -> str | None:
    """Find a folder of the project's whose name, up to a space, ends the missing path's folder."""
    folder = plain.rpartition("/")[0]
    for frame in failure.frames:
        file = frame.file.replace("\\", "/")
        if folder and file.startswith(f"{folder} "):
            return folder + file.removeprefix(folder).partition("/")[0]
    return None


def by_step(case: Case, path: str) -> Advice | None:
    """Recognise a file that a known step of the preparation writes."""
    plain = path.replace("\\", "/").lower()
    if _MODEL_FOLDER.search(plain) or _SHIPPED.search(plain):  # those come with the download
        return None
    for row in case.rules.products:
        if any(part in plain for part in row.paths):
            return Advice(
                problem=f"{path} does not exist: {row.step} writes it, and was skipped or failed.",
                fix=f"Run that step, under the same name for the experiment. It needs {row.needs}.",
            )
    return None


def by_folder(path: str) -> Advice | None:
    """Recognise a part of a downloaded model, or a folder of the dataset."""
    plain = path.replace("\\", "/")
    if _MODEL_FOLDER.search(plain):
        return Advice(
            cause="model-file-missing",
            problem=f"{path} does not exist, so the model's folder is missing or incomplete.",
            fix="Download all of the model's files into that folder, as the project's README "
            "says, and in the version that this code is for; or correct the model's path.",
        )
    if _DATA_FOLDER.search(plain) and "." not in plain.rpartition("/")[2]:
        return Advice(
            problem=f"{path}, a part of the dataset or of its features, does not exist.",
            fix="Put the clips where the project's README says, and run the preparation steps in "
            "order from the first, reading each one's output; or correct the path.",
        )
    return None


def _has_stray_backslashes(failure: Failure, path: str) -> bool:
    return "\\" in path and any(frame.file.startswith("/") for frame in failure.frames)


def remark_on(failure: Failure, path: str) -> str:
    """Add what may keep a path from being found though the file is there."""
    if _has_stray_backslashes(failure, path) or re.match(r"\.{0,2}/.*\\", path):
        return (
            " It has backslashes, which part folders only on Windows: elsewhere, write / in their "
            "place, or make the file list again."
        )
    if "custom_nodes" in path:
        return " If the node's submodule is empty, run git submodule update --init --recursive."
    if path.startswith(("/content/drive/", "/content/gdrive/")):
        return " In Colab, mount Google Drive first, again after each restart."
    if path.startswith("/kaggle/input/"):
        return " On Kaggle, attach the dataset with Add Input, and copy the path from that panel."
    if path.startswith("/content/"):
        return " Colab forgets its files at each reset: upload, clone or unpack them again."
    if "open file failed" in failure.message and not path.isascii():
        return " If it is there, move it to a path of plain ASCII letters, which this reader needs."
    if re.match(r"[/\\~]|[A-Za-z]:", path):
        return ""
    script = failure.frames[0].parts if failure.frames else []
    if script[-2:-1] == [".."]:
        return (
            f" But first start the job from the folder of {script[-1]}: it was started from one "
            "below that, and the path is taken from there."
        )
    if failure.began_in_a_notebook:
        return (
            " If it does exist, give its whole path, or %cd to the folder that it is counted from: "
            "a notebook starts in its own folder, not in the project's."
        )
    return " The path is taken from the folder that the job starts in."


def is_written(failure: Failure) -> bool:
    """Say whether the code was making the file, and not reading it."""
    if failure.message.startswith("Parent directory"):
        return True
    last = failure.frames[-1] if failure.frames else None
    if last is None:
        return False
    if last.owner != "project" and _WRITES.match(last.function or ""):
        return True
    called = [(frame.module, frame.function) for frame in failure.frames_from_the_project]
    if ("torch.serialization", "save") in called:
        return True
    return bool(_OPENS_TO_WRITE.search(last.code or ""))
