"""Writing a folder's files all or nothing, and never over a file that someone else wrote."""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bayescheck.core.errors import InputError

WHOLE_RUN = "posterior.nc"  # holds all that the other files show
RUN_FILES = (WHOLE_RUN, "report.html", "summary.json")
MARKS = {
    ".html": b'<meta name="generator" content="bayescheck">',
    ".json": b'"generator": "bayescheck"',
    ".nc": b"bayescheck",
}
MARKED_WITHIN = {".html": 200, ".json": 200, ".nc": 512}  # bytes
HDF5 = b"\x89HDF\r\n\x1a\n"
STAGING = ".bayescheck-staging-"
STALE_SECONDS = 86_400


def is_ours(path: Path) -> bool:
    """Whether the file has our mark, or is what is left of one that was cut off before it."""
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix not in MARKS:  # a file with no room for a mark is named in the summary
        summary = path.with_name("summary.json")
        return is_ours(summary) and f'"{path.name}"'.encode() in summary.read_bytes()
    return _is_marked(path) or (
        _is_stub(path) and any(_is_marked(path.with_name(name)) for name in RUN_FILES)
    )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MARKED_WITHIN[path.suffix])


def _is_marked(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix != ".nc":
        return MARKS[path.suffix] in _head(path)
    import h5py

    try:
        # Given a name, HDF5 refuses a file that ArviZ still has open, here or in a notebook.
        with path.open("rb") as stream, h5py.File(stream) as file:
            return str(file.attrs.get("generator")) == "bayescheck"
    except OSError, LookupError, RuntimeError, ValueError:  # damaged, or not HDF5
        head = _head(path)
        return head.startswith(HDF5) and b"generator" in head and MARKS[".nc"] in head


def _is_stub(path: Path) -> bool:
    """Empty, or the start of an HDF5 file that is too short to hold anything."""
    head = _head(path)
    short = path.suffix == ".nc" and len(head) < MARKED_WITHIN[".nc"]
    return not head or (short and HDF5.startswith(head[: len(HDF5)]))


def check_folder(folder: Path, names: Iterable[str] = RUN_FILES) -> None:
    """Refuse a folder that cannot take these files. Call it before the work, as well."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written; choose another folder")
    for name in names:
        if os.path.lexists(folder / name) and not is_ours(folder / name):
            raise InputError(
                f"{folder / name} was not written by bayescheck; choose another folder"
            )


def write_files(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Replace the folder's run with these files.

    All are written and synced aside first. The old pages then go, `posterior.nc` is swapped in
    one rename, and the new pages follow. So even a kill leaves one whole run, and no page that
    describes another.
    """
    check_folder(folder, writers)
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{STAGING}*"):  # by a process that was killed
        if time.time() - left.stat().st_mtime > STALE_SECONDS:
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as name:
        staging = Path(name)
        for file, write in writers.items():
            write(staging / file)
            with (staging / file).open("rb+") as written:
                os.fsync(written.fileno())
        old = [file for file in {*RUN_FILES, *writers} if is_ours(folder / file)]
        with _uninterrupted():
            for file in old:
                if not (file == WHOLE_RUN and file in writers):
                    (folder / file).unlink()
            for file in sorted(
                writers, key=lambda file: (file != WHOLE_RUN, file != "summary.json")
            ):
                (staging / file).replace(folder / file)


def text_writer(text: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(text, encoding="utf-8")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and polite kills until the block is over."""
    caught: list[int] = []
    try:
        handlers = {
            number: signal.signal(number, lambda received, _: caught.append(received))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
    except ValueError:  # not the main thread, which signals do not interrupt
        handlers = {}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in caught:
            signal.raise_signal(received)
