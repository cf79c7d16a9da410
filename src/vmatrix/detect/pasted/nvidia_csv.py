"""nvidia-smi --query-gpu, with its columns in any order.

The columns come from the header or the command line; with neither, from the shape of the cells.
"""

import csv as csv_module
import itertools
import re

from vmatrix.detect.pasted.facts import (
    DRIVER,
    MOST_MATCHES,
    Facts,
    first,
    identified,
    matches,
    whole_name,
)
from vmatrix.detect.pasted.nvidia_smi import NAME
from vmatrix.matrix import Matrix

_COLUMN = r"[a-z_][a-z_.0-9]{2,50}(?: \[[\w%]{1,5}\])?"
_HEADER = re.compile(
    rf"(?<![\w.=,-])(?:{_COLUMN}, ?){{0,30}}(?:gpu_)?name(?:, ?{_COLUMN}){{0,30}}(?=\s[A-Z\d\[])",
    re.ASCII,
)
_SAVED_HEADER = (
    r"(?m)^(?=[^\n]{0,600}\b(?:driver_version|memory\.total|compute_cap)\b)"
    r'(?=[^\n]{0,600}\bname\b)(?:[ "]{0,8}(?:[a-z][\w.]{2,50}'
    r'(?: \[[\w%]{1,5}\])?)?"?[,;\t]){1,30}.*'
)
_MARKUP = r"</?\w{1,8}>|\*\*|&nbsp;"
_CELLS = {
    # A name that starts its line or its cell may have been garbled on the way.
    "name": rf"{NAME}|(?:(?<=\n)|(?<=, ))[^,\s][^,\n]{{0,60}}?",
    "driver_version": r"\d{3}\.\d{1,3}(?:\.\d{1,2})?",
    "compute_cap": r"\d{1,2}\.\d|\[?N/A\]?",
    "memory.total": r"\d{1,7}(?: MiB)?|\[?N/A\]?",
    "index": r"\d{1,3}(?:\.0)?",
    "timestamp": r"[\d/]{10} [\d:.]{8,12}",
}
_OTHER_CELL = r"\[[^\]\n]{1,40}\]|Not Active|[^\s,]{1,60}(?: (?:MiB|W|%|MHz))?"
_NEXT_ROW = r" \S{1,60}(?: %| MiB| W| MHz)?,| NVIDIA |(?<!NVIDIA) (?:Tesla|GeForce) "
_BARE_CELL = (
    r"(?:\d{3}\.\d{1,3}(?:\.\d\d)?(?! W)|\d{1,2}\.\d|\d{1,7}(?:\.\d\d)?(?: (?:MiB|W|%|MHz))?"
    r"|GPU-[\w-]{1,40}|[0-9A-F]{8}:[0-9A-F:.]{7}|P\d|\[?N/A\]?|(?:En|Dis)abled|Default)"
)
_BARE_NAME = r"(?:NVIDIA|Tesla|GeForce|Quadro) [\w -]{2,50}?"
_BARE_ROW = (
    rf"(?<![\w.])((?:{_BARE_CELL}, ){{0,12}})({_BARE_NAME})"
    rf"((?:, {_BARE_CELL}(?![\w.:])){{1,12}}|(?= ?\n))"
)


def as_printed(text: str) -> str:
    """Write a table that went through a spreadsheet as nvidia-smi prints it."""
    header = re.search(_SAVED_HEADER, text)
    if header is None:
        return text
    delimiter = max(",;\t", key=header[0].count)
    lines = text[header.start() :].split("\n", MOST_MATCHES)
    printed = []
    kept: list[bool] = []
    for line in lines[:MOST_MATCHES]:
        reader = csv_module.reader([line[:2000]], delimiter=delimiter, skipinitialspace=True)
        cells = [re.sub(_MARKUP, "", cell).strip() for cell in next(reader, [])]
        kept = kept or [bool(cell) for cell in cells]
        if len(cells) != len(kept):
            break
        printed.append(", ".join(itertools.compress(cells, kept)))
    return text[: header.start()] + "\n".join([*printed, *lines[len(printed) :]])


def driver_column(matrix: Matrix, text: str) -> Facts:
    """Read the driver of a query that names no GPU."""
    asked = r"(?:--query-gpu=[\w.,]{0,200}|(?<![^\s,]))driver_version(?=[,\s])(?! ?[:=])"
    driver = first(rf"{asked}[^\n]{{0,200}}\n(?:[^\n]{{0,200}}?, ?)??{DRIVER}(?! W)", text)
    return Facts(machine={"driver": driver} if driver else {})


def csv(matrix: Matrix, text: str) -> Facts:
    header = _HEADER.search(text)
    command = re.search(r"--query-gpu[= ][\"']?([\w.,]{4,400})", text)
    if header and ("," in header[0] or command or header.start() == 0):
        listed, start = header[0], header.end()
    elif command:
        listed, start = command[1], command.end()
    else:
        return _bare_rows(matrix, text)
    columns = [
        column.split()[0].replace("gpu_name", "name") for column in listed.split(",") if column
    ]
    if "name" not in columns:
        return Facts()
    return _rows(matrix, columns, text[start : start + 200_000])


def _rows(matrix: Matrix, columns: list[str], body: str) -> Facts:
    cells = ", ?".join(f"({_CELLS.get(column, _OTHER_CELL)})" for column in columns)
    after = rf"(?= ?\n| ?\Z| ?`|{_NEXT_ROW})" if columns[-1] == "name" else r"(?![\w.])"
    facts = Facts()
    for row in matches(rf"(?<=\s){cells}{after}", body):
        values = dict(zip(columns, row.groups(), strict=True))
        if row.end() == len(body) and not row[0].endswith("MiB"):
            last = values.pop(columns[-1])  # the text may end inside it
            if columns[-1] == "driver_version" and first(rf"\A{DRIVER}", last):
                values["driver_version"] = last
            if columns[-1] == "compute_cap":
                values["compute_cap"] = last
        if name := whole_name(matrix, body, row, columns.index("name") + 1):
            _add_row(matrix, facts, name, values)
    return facts


def _add_row(matrix: Matrix, facts: Facts, name: str, values: dict[str, str]) -> None:
    capability = first(r"\A(\d+\.\d)\Z", values.get("compute_cap", ""))
    gpu = identified(
        matrix,
        name,
        vendor="nvidia",
        compute=capability and "sm_" + capability.replace(".", ""),
        memory=first(r"\A(\d+)", values.get("memory.total", "")),
    )
    # A GPU that we cannot name is kept, or the pick would be made as if it were not there.
    is_a_gpus_row = "driver_version" in values or values.get("memory.total", "").endswith("MiB")
    if gpu.compute or gpu.candidates or name.startswith("NVIDIA") or is_a_gpus_row:
        facts.gpus.append(gpu)
        if "driver_version" in values:
            facts.machine["driver"] = values["driver_version"]


def _bare_rows(matrix: Matrix, text: str) -> Facts:
    facts = Facts()
    if not re.search("NVIDIA|Tesla|GeForce|Quadro", text):
        return facts
    for row in matches(_BARE_ROW, text):
        if not (row[1] or row[3]):
            continue
        # With what follows the row, as a number that ends the text may be cut.
        cells = f", {row[1]}{row[3]}{text[row.end() : row.end() + 1]}"
        values = {}
        sizes = re.findall(r", (\d+) MiB", cells)
        if len(sizes) == 1:
            values["memory.total"] = sizes[0]
        if driver := first(rf", {DRIVER}(?! W)", cells):
            values["driver_version"] = driver
        # Beside a name alone, such a number is as likely to be the CUDA that somebody typed.
        capability = first(r", (\d{1,2}\.\d)[\s,]", cells)
        if capability and values and not matrix.gpus.identify(row[2]).compute:
            values["compute_cap"] = capability
        _add_row(matrix, facts, row[2], values)
    return facts
