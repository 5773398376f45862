"""Writing a folder's files all or nothing, and never over a file that someone else wrote."""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bayescheck.errors import InputError

WHOLE_RUN = "posterior.nc"  # holds all that the other files show
RUN_FILES = (WHOLE_RUN, "report.html", "summary.json")
MARKS = {
    ".html": b'<meta name="generator" content="bayescheck">',
    ".json": b'"generator": "bayescheck"',
}
STAGING = ".bayescheck-staging-"
STALE_SECONDS = 86_400


def is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix == ".nc":
        import h5py

        try:
            with h5py.File(path, locking=False) as file:
                return str(file.attrs.get("generator")) == "bayescheck"
        except OSError:
            return False
    if path.suffix not in MARKS:  # a file with no room for a mark is named in the summary
        summary = path.with_name("summary.json")
        return is_ours(summary) and f'"{path.name}"'.encode() in summary.read_bytes()
    with path.open("rb") as file:
        return MARKS[path.suffix] in file.read(200)


def check_folder(folder: Path, names: Iterable[str] = RUN_FILES) -> None:
    """Refuse a folder that cannot take these files. Call it before the work, as well."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written; choose another --out")
    for name in names:
        if os.path.lexists(folder / name) and not is_ours(folder / name):
            raise InputError(f"{folder / name} was not written by bayescheck; choose another --out")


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
