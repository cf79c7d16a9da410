"""From a GPU's name as people type it, or its PCI id, to its architecture."""

import functools
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from vmatrix.errors import InputError
from vmatrix.matrix.rows import GpuRow, Nickname
from vmatrix.model import Gpu, Record, Vendor

PCI_VENDORS: dict[str, Vendor] = {"10de": "nvidia", "1002": "amd", "8086": "intel"}
_COMPUTE_VENDORS: dict[str, Vendor] = {"sm_": "nvidia", "gfx": "amd"}
_VENDOR_WORDS: dict[str, Vendor] = {
    **dict.fromkeys(["nvidia", "geforce", "quadro", "tesla"], "nvidia"),
    **dict.fromkeys(["amd", "ati", "radeon", "instinct"], "amd"),
    **dict.fromkeys(["intel", "arc"], "intel"),
    "apple": "apple",
}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PARTNERS = _words(
    "asus msi evga gigabyte zotac pny palit gainward inno3d galax sapphire xfx powercolor asrock"
)
# Words that say nothing of the model: makers, board partners and their product lines.
_NOISE = _PARTNERS | _words(
    "nvidia geforce amd ati radeon intel apple corporation graphics gpu card with design "
    "generation edition series "
    "rog strix tuf aorus ventus suprim windforce eagle nitro pulse gaming oc founders fe vram "
    "macbook mac air mini studio imac"
)
# Words that name a line of products. People leave them out; when given they must match.
_LINES = _words("gt gtx rtx rx quadro tesla instinct arc pro ai data center ada blackwell pascal")
# Words for the form of one model. They narrow the candidates where any candidate has them.
_FORM = re.compile(
    r"\d+gb|laptop|pcie|sxm\d*|dgxs|fhhl|nvl|hbm\w*|g?ddr\w*|workstation|server|oem|lhr|lp|mig"
    r"|\d+g\.\d+gb"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\((r|tm)\)|[\u00ae\u2122]|(?<=macbook) pro", " "),
        (r"\b(max[- ]?q|mobile|notebook)\b", "laptop"),
        (r"(?<![a-z\d])(\d{1,3}) ?(gib|gb|g)\b(?!\.\d)", r"\1gb"),
        (r"(geforce|radeon|quadro|tesla|arc|rtx|gtx|gt|rx)(?=[a-z]?\d|rtx|gtx|rx)", r"\1 "),
        (r"\b(amd|nvidia|titan)(?=rx|rtx|gtx|radeon|geforce|xp?\b)", r"\1 "),
        (r"\b(mx|mi) (?=\d)", r"\1"),
        (r"(?<=\d)(ti)?(ti|super|xtx|xt|gre|d)\b", r" \1 \2"),
    ]
]
_BOARD_MODEL = (
    r"\b(?:(?:rtx|gtx|gt|rx) a?\d{3,4}[ms]?|\d{4}(?= (?:ti|xtx?)\b))(?: (?:ti|super|xtx?|gre"
    r"|ada|[ad]))*\b"
)
_COUNT_BEFORE = r"([1-9]\d{0,2}) ?[x\u00d7*\u5f20\u5757] ?(?!t\b|tx\b)(.+)"
_COUNT_AFTER = r"(.*\d.*?|.+?(?=[ \u00d7*])) ?[x\u00d7*] ?([1-9]\d?)"
_TRUST = ("measured", "documented", "listed", "reported", "build_config", "inferred", "unverified")


@functools.lru_cache(4096)
def _tokens(name: str) -> tuple[str, ...]:
    name = name.lower().replace("_", " ")
    for pattern, replacement in _REWRITES:
        name = pattern.sub(replacement, name)
    return tuple(word for word in re.findall(r"\d+g\.\d+gb|[^\W_]+", name) if word not in _NOISE)


def _is_cooler(ending: re.Match[str]) -> bool:
    """Tell a board's "Twin X2" or "iChill X3" from a count."""
    return bool(_PARTNERS & _words(ending[1].lower())) and "X" in ending[0][ending.end(1) :]


def _squeezed(name: str) -> str:
    return re.sub(r"^(nvidia|amd) ", "", re.sub(r"[\s-]+", " ", name.lower()))


def _model(tokens: Iterable[str]) -> set[str]:
    return {token for token in tokens if token not in _LINES and not _FORM.fullmatch(token)}


def vendor_in(name: str) -> Vendor | None:
    for word in re.findall("[a-z]+", name.lower()):
        if word in _VENDOR_WORDS:
            return _VENDOR_WORDS[word]
    return None


class _Entry(Record, frozen=True, kw_only=True):
    name: str
    tokens: tuple[str, ...]
    row: GpuRow


class GpuNames:
    def __init__(self, rows: Sequence[GpuRow], nicknames: Sequence[Nickname] = ()) -> None:
        self._rows = rows
        self._nicknames = nicknames

    @functools.cached_property
    def _names(self) -> list[tuple[str, GpuRow]]:
        return [
            (name, row)
            for row in self._rows
            for names in (row.names, *row.pci.values())
            for name in names
        ]

    def identify(
        self,
        name: str,
        *,
        compute: str | None = None,
        pci: str | None = None,
        vendor: Vendor | None = None,
    ) -> Gpu:
        """Identify a GPU by its driver's word, else its PCI id ("10de:1b06"), else its name.

        `compute` stays None where nothing settles it; `candidates` holds what the name may mean.
        """
        if pci:
            vendor = PCI_VENDORS.get(pci[:4], vendor)
        vendor = vendor or vendor_in(name)
        found = self._by_pci(pci) if pci else []
        if not name and len(found) == 1:
            name = found[0].name
        elif not name:
            name = f"Device [{pci}]" if pci else compute or "GPU"
        compute = compute or self._compute_in(name)
        found = found or self._by_name(name, vendor)
        if compute:
            return self._with_compute(name, compute, vendor, found)

        by_compute = {gpu.compute: gpu for gpu in found}
        kinds = [replace(gpu, chips=_chips(found, gpu.compute)) for gpu in by_compute.values()]
        if not kinds:
            return self._unlisted(name, vendor)
        if len(kinds) == 1:
            return replace(kinds[0], name=name)
        vendors = {gpu.vendor for gpu in kinds}
        return Gpu(
            name=name,
            vendor=vendors.pop() if len(vendors) == 1 else None,
            integrated=all(gpu.integrated for gpu in kinds),
            candidates=tuple(kinds),
        )

    def counted(self, text: str) -> tuple[int, str]:
        """Split "2x RTX 3090" or "3090*2" into a count and a name.

        An ending may belong to the name, as in "FirePro S9300 x2" and "Tegra X1".
        """
        if set(text.lower()).isdisjoint("x\u00d7*\u5f20\u5757"):
            return 1, text  # which spares compiling the patterns
        if before := re.fullmatch(_COUNT_BEFORE, text, re.IGNORECASE):
            return int(before[1]), before[2]
        after = re.fullmatch(_COUNT_AFTER, text, re.IGNORECASE)
        if after and not self.completions(text) and not _is_cooler(after):
            return int(after[2]), after[1].strip()
        return 1, text

    def spelling(self, name: str) -> str:
        """Return the product's own name for a typed one, where that matches only one model."""
        entries = self._matches(name, vendor_in(name))
        if len({(frozenset(_model(entry.tokens)), entry.row.compute) for entry in entries}) != 1:
            return name
        best = min(entries, key=lambda entry: (len(entry.tokens), len(entry.name)))
        return best.name if set(best.tokens) - _LINES == set(_tokens(name)) - _LINES else name

    def vocabulary(self) -> dict[str, object]:
        """Give the words and patterns by which names are read, for the page's names.js."""
        return {
            "vendors": _VENDOR_WORDS,
            "partners": sorted(_PARTNERS),
            "noise": sorted(_NOISE),
            "lines": sorted(_LINES),
            "form": _FORM.pattern,
            "rewrites": [(pattern.pattern, replacement) for pattern, replacement in _REWRITES],
            "nicknames": [(row.pattern, row.means) for row in self._nicknames],
            "board_model": _BOARD_MODEL,
            "trust": _TRUST,
        }

    def by_chip(self, chip: str, vendor: Vendor | None) -> Gpu | None:
        return next((_gpu(chip, entry.row) for entry in self._by_chip(chip, vendor)), None)

    def completions(self, start: str) -> set[str]:
        """List the known names that begin with `start`, each as what is left of it."""
        return {
            _squeezed(entry.name).removeprefix(_squeezed(start))
            for entry in self._completions(start, None)
        }

    def cpu_of(self, gpu: Gpu) -> str | None:
        """Name the CPU that a GPU is always built onto, as a Jetson is onto an Arm one."""
        cpus = {entry.row.cpu for entry in self._matches(gpu.name, gpu.vendor)}
        cpus = cpus or {row.cpu for row in self._rows if row.compute == gpu.compute}
        return cpus.pop() if len(cpus) == 1 else None

    def nearest(self, name: str, count: int = 5) -> list[str]:
        import difflib

        vendor = vendor_in(name)
        known = {
            " ".join(_tokens(text)): text
            for text, row in self._names
            if vendor in (None, row.vendor)
        }
        return [
            known[key]
            for key in difflib.get_close_matches(" ".join(_tokens(name[:100])), known, count, 0.4)
        ]

    def _compute_in(self, name: str) -> str | None:
        """Return the architecture, where the name is itself one."""
        text = name.strip().lower().partition(":sramecc")[0].partition(":xnack")[0]
        if match := re.fullmatch(r"(?:sm|compute)[_ ]?(\d{2,3})[af]?|(\d{1,2})\.(\d)", text):
            return "sm_" + "".join(filter(None, match.groups()))
        if re.fullmatch(r"gfx\d{1,2}[0-9a-f]{2}", text) or any(
            row.compute == text for row in self._rows
        ):
            return text
        return "apple" if re.fullmatch(r"apple (m\d+( pro| max| ultra)?|a18 pro)", text) else None

    def _with_compute(
        self, name: str, compute: str, vendor: Vendor | None, found: list[Gpu]
    ) -> Gpu:
        rows = [row for row in self._rows if row.compute == compute]
        return Gpu(
            name=name,
            vendor=rows[0].vendor if rows else _COMPUTE_VENDORS.get(compute[:3], vendor),
            compute=compute,
            chips=_chips(found, compute),
            integrated=bool(rows) and all(row.integrated for row in rows),
        )

    def _unlisted(self, name: str, vendor: Vendor | None) -> Gpu:
        # All of Intel's GPUs that torch runs on are sold as Arc or Data Center GPU.
        lines = {"intel": r"\b(u?hd|iris)\b", None: r"\A(uhd|iris)\b"}
        if vendor in lines and re.search(lines[vendor], name, re.IGNORECASE):
            return Gpu(name=name, vendor="intel", compute="intel-graphics", integrated=True)
        return Gpu(name=name, vendor=vendor)

    def _by_pci(self, pci: str) -> list[Gpu]:
        vendor, device = PCI_VENDORS.get(pci[:4]), pci[5:]
        rows = [row for row in self._rows if row.vendor == vendor and device in row.pci]
        if not rows:
            return []
        names = [name for row in rows for name in row.pci[device] if name != "Radeon Graphics"]
        # NVIDIA's further names are spellings of one product; AMD's are other products.
        if vendor == "nvidia":
            names = names[:1]
        return [_gpu(" / ".join(names) or f"{rows[0].chip} [{pci}]", rows[0])]

    def _by_name(self, name: str, vendor: Vendor | None) -> list[Gpu]:
        entries = self._matches(name, vendor)
        if not entries and "/" in name:
            # The PCI database lists several models under one id; "N/A" lists none.
            parts = [part for part in name.split("/")[:20] if len(part.strip()) > 1]
            entries = [entry for part in parts for entry in self._matches(part, vendor)]
        kept = [entry for entry in entries if not _is_outranked(entry, entries)]
        return [_gpu(entry.name, entry.row) for entry in kept]

    def _matches(self, name: str, vendor: Vendor | None) -> list[_Entry]:
        name = name.strip()[:200]
        if name.endswith(("...", "\u2026")):
            return self._completions(name.removesuffix("...").removesuffix("\u2026"), vendor)
        return self._by_words(name, vendor) or self._by_words(self._loosened(name), vendor)

    def _loosened(self, name: str) -> str:
        name = name.lower()
        for row in self._nicknames:
            try:
                name = re.sub(row.pattern, row.means, name).strip()
            except re.error as exc:
                message = f"the nickname {row.pattern!r} is not a regular expression"
                raise InputError(message, cause=str(exc), hint="correct that row") from exc
        if not _PARTNERS & _words(name):
            return name
        # A board partner's product lines are too many to list.
        models = re.findall(_BOARD_MODEL, " ".join(_tokens(name)))
        return models[0] if len(models) == 1 else name

    def _by_words(self, name: str, vendor: Vendor | None) -> list[_Entry]:
        tokens = _tokens(name)
        digits = max(re.findall(r"\d+", " ".join(_model(tokens))), key=len, default="")
        entries = [
            _Entry(name=text, tokens=_tokens(text), row=row)
            for text, row in self._names
            if digits in text and vendor in (None, row.vendor)
        ]
        if not tokens and "graphics" not in name.lower():
            return []
        if exact := [entry for entry in entries if entry.tokens == tokens]:
            return exact
        model = _model(tokens)
        if len("".join(model)) < 2:  # a lone letter, as is left of "[N/A]", names no model
            return []
        if len(tokens) == 2 and tokens[0] in ("quadro", "tesla") and tokens[1].isdigit():
            return []  # a Quadro 4000 is years older than a Quadro RTX 4000
        wanted = model | (_LINES & set(tokens)) - {"tesla", "quadro", "instinct"}
        entries = [entry for entry in entries if wanted <= set(entry.tokens)]
        entries = [entry for entry in entries if _model(entry.tokens) == model] or entries
        for token in tokens:
            entries = [entry for entry in entries if token in entry.tokens] or entries
        # "Vega 10" is the chip of a discrete card, but "Vega 10 Graphics" is an APU.
        return entries or ([] if "graphics" in name.lower() else self._by_chip(name, vendor))

    def _completions(self, start: str, vendor: Vendor | None) -> list[_Entry]:
        """Find the names that begin as a name cut short by nvidia-smi does."""
        start = _squeezed(start)
        if not start.strip():
            return []
        return [
            _Entry(name=text, tokens=_tokens(text), row=row)
            for text, row in self._names
            if vendor in (None, row.vendor) and (_squeezed(text) + " ").startswith(start)
        ]

    def _by_chip(self, name: str, vendor: Vendor | None) -> list[_Entry]:
        tokens = _tokens(name)
        rows = (row for row in self._rows if row.chip and vendor in (None, row.vendor))
        return [
            _Entry(name=name, tokens=tokens, row=row)
            for row in rows
            if _tokens(row.chip or "") == tokens
        ]


def _is_outranked(entry: _Entry, entries: list[_Entry]) -> bool:
    """Say whether a better sourced row puts the same NVIDIA product on another chip."""
    if entry.row.vendor != "nvidia":
        return False
    trust = _TRUST.index(entry.row.evidence)
    namesakes = (each.row for each in entries if each.tokens == entry.tokens)
    return any(row.vendor == "nvidia" and _TRUST.index(row.evidence) < trust for row in namesakes)


def _gpu(name: str, row: GpuRow) -> Gpu:
    return Gpu(
        name=name,
        vendor=row.vendor,
        compute=row.compute,
        chips=(row.chip,) if row.chip else (),
        integrated=row.integrated,
    )


def _chips(gpus: list[Gpu], compute: str | None) -> tuple[str, ...]:
    return tuple(sorted({chip for gpu in gpus if gpu.compute == compute for chip in gpu.chips}))
