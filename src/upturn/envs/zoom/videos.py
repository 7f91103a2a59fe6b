"""A user's video or animation, as a few frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL.Image import Image as Picture

from upturn.envs.zoom.media import fitted
from upturn.envs.zoom.options import MOST_FRAMES
from upturn.errors import InputError
from upturn.images.reading import as_viewed, opened, require_pixels

FRAME_SIDE, LONGEST = 768, 500_000  # Frames in the file.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,ogg,flv"  # Not playlists, which name other files and addresses.
ENDINGS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mpg", ".mpeg", ".ogv", ".flv")


@dataclass(frozen=True)
class Video:
    frames: list[Picture]
    seconds: list[float]  # When each is shown.


def read_video(source: Path | bytes, where: str) -> Video:
    is_packed = source.suffix.lower() in ENDINGS if isinstance(source, Path) else not _is_image(source)
    shown = list(_decoded(source, where) if is_packed else _animation(source, where))
    if not shown:
        raise InputError(f"{where}: the video has no frame")
    return Video([frame for _, frame in shown], [time - shown[0][0] for time, _ in shown])


def _is_image(data: bytes) -> bool:
    try:
        with opened(data):
            return True
    except InputError:
        return False


def _wanted(count: int, where: str) -> set[int]:
    if count > LONGEST:
        raise InputError(f"{where}: the video has more frames than the limit of {LONGEST:,}")
    return {place * count // MOST_FRAMES for place in range(MOST_FRAMES)}


def _animation(source: Path | bytes, where: str) -> Iterator[tuple[float, Picture]]:
    with opened(source, where) as picture:
        wanted, time = _wanted(getattr(picture, "n_frames", 1), where), 0.0
        for number in range(max(wanted) + 1):
            picture.seek(number)
            require_pixels(picture.size, where)
            picture.load()
            if number in wanted:
                yield time, fitted(as_viewed(picture), FRAME_SIDE)
            time += picture.info.get("duration", 1000) / 1000


def _decoded(source: Path | bytes, where: str) -> Iterator[tuple[float, Picture]]:
    try:
        import av
    except ModuleNotFoundError:
        raise InputError(f"{where}: a video needs PyAV; install upturn's extra [zoom]") from None

    def container() -> Any:
        file = str(source.absolute()) if isinstance(source, Path) else BytesIO(source)
        return av.open(file, options={"format_whitelist": CONTAINERS, "protocol_whitelist": "file"})

    try:
        with container() as packed:
            if not packed.streams.video:
                raise InputError(f"{where}: the file has no video in it")
            stream = packed.streams.video[0]
            require_pixels((stream.width, stream.height), where)
            wanted = _wanted(sum(bool(packet.size) for packet in packed.demux(stream)), where)
            stretch = float(stream.sample_aspect_ratio or 1)
        with container() as packed:
            for number, frame in enumerate(packed.decode(video=0)):
                if number in wanted:
                    require_pixels(size := (max(1, round(frame.width * stretch)), frame.height), where)
                    picture = frame.to_image().resize(size).rotate(frame.rotation, expand=True)
                    yield frame.time or 0.0, fitted(picture, FRAME_SIDE)
    except av.FFmpegError as error:
        raise InputError(f"{where}: the video is damaged or unreadable: {error.strerror}") from None
