"""Do the torchaudio, torchvision and torchcodec of an environment go with its torch?"""

from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from vmatrix.matrix import Matrix
from vmatrix.matrix.builds import Build, backend_of, toolkit_of
from vmatrix.model import Installed, Machine, Reason
from vmatrix.resolve.audio import CANNOT_READ, ffmpeg_lack
from vmatrix.resolve.pins import needs_torchcodec


def companion_reasons(
    matrix: Matrix, build: Build, installed: Installed, machine: Machine
) -> Iterator[Reason]:
    if installed.conda:
        yield Reason(
            id="exists",
            level="unknown",
            message="this torch is a conda package, which may have other kernels than the wheel; "
            "run vmatrix certify",
        )
    vision = _parsed(installed.version("torchvision"))
    if vision and (clash := _clash(matrix, build, "torchvision", vision)):
        yield clash
    audio, codec = _parsed(installed.torchaudio), _parsed(installed.torchcodec)
    if audio and (clash := _clash(matrix, build, "torchaudio", audio)):
        yield clash
    elif audio and needs_torchcodec(matrix, audio.public):
        yield from _codec_reasons(matrix, build, codec, machine)
    elif codec and codec.public not in build.release.torchcodec:
        yield _stray_codec(build, codec)


def _parsed(text: str | None) -> Version | None:
    try:
        return Version(text) if text else None
    except InvalidVersion:
        return None


def _clash(matrix: Matrix, build: Build, package: str, version: Version) -> Reason | None:
    """Say why a compiled companion does not load beside a build."""
    release = build.release
    paired: tuple[str, ...] = getattr(release, package)
    fails = ("torchaudio",) if package == "torchaudio" else ()
    if paired and version.base_version not in paired:
        known = any(version.public in getattr(row, package) for row in matrix.rows.release)
        return Reason(
            id=package,
            level="blocks" if known else "unknown",
            message=f"{package} {version} does not pair with torch {build.torch}, which takes "
            f"{paired[-1]}",
            source=release.source,
            evidence=release.evidence,
            fails=fails,
        )

    variant = version.local or "cpu"
    if backend_of(variant) == "cpu":
        return None
    match = None
    if package == "torchaudio":
        rows = matrix.rows.cuda_match
        match = next((row for row in rows if version.public in row.torchaudio), None)
    digits = match.digits if match and build.backend == "cuda" else 1
    same_toolkit = _toolkit(build.variant)[:digits] == _toolkit(variant)[:digits]
    if backend_of(variant) == build.backend and same_toolkit:
        return None
    return Reason(
        id=package,
        level="blocks",
        message=f"{package} {version} is built for {variant} and does not load beside "
        f"{build.name}; install both together",
        source=match.source if match else None,
        fails=fails,
    )


def _toolkit(variant: str) -> list[str]:
    return (toolkit_of(variant) or "").split(".")


def _codec_reasons(
    matrix: Matrix, build: Build, codec: Version | None, machine: Machine
) -> Iterator[Reason]:
    release = build.release
    if codec and codec.public in release.torchcodec:
        if lack := ffmpeg_lack(matrix, codec.public, machine):
            yield lack
        return
    problem = "no torchcodec was found"
    if codec:
        problem = f"torchcodec {codec} is not known to pair with this torch"
    yield Reason(
        id="torchcodec",
        level="warning",
        message=f"{problem}, and torchaudio.load needs one; vmatrix resolve names the version",
        source=release.source,
        evidence=release.evidence,
        fails=() if codec else ("audio-io",),
        fault=None if codec else f"{CANNOT_READ} without torchcodec",
    )


def _stray_codec(build: Build, codec: Version) -> Reason:
    """Warn of a torchcodec that torchaudio does without, but that others, as datasets, import."""
    release = build.release
    takes = f", which takes {release.torchcodec[-1]}" if release.torchcodec else ""
    return Reason(
        id="torchcodec",
        level="warning",
        message=f"torchcodec {codec} is not known to pair with torch {build.torch}{takes}, so a "
        "package that reads audio through it, as datasets 4 does, may fail",
        source=release.source,
        evidence=release.evidence,
    )
