"""Inherited settings under which our libraries could not even be imported."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

STAND_IN = "bayescheck-cache-"


def provide_compile_cache() -> None:
    """PyTensor compiles into `~/.pytensor`. If that cannot be written, lend it a temporary folder.

    The setting goes in a file that PyTensor reads first, so that any of the user's own prevails.
    """
    files = os.environ.get("PYTENSORRC", "~/.pytensorrc")
    usual = Path(os.path.expanduser("~"), ".pytensor")  # noqa: PTH111  (there may be no home)
    if STAND_IN in files or _can_write(usual):
        return
    try:
        folder = tempfile.mkdtemp(prefix=STAND_IN)
    except OSError:  # nothing can be written at all, which only PyMC's fits will mind
        return
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    settings = Path(folder, "pytensorrc")
    settings.write_text(f"[global]\nbase_compiledir = {folder}\n")
    os.environ["PYTENSORRC"] = f"{settings}{os.pathsep}{files}"


def _can_write(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=nearest):
            return True
    except OSError:
        return False


def drop_unknown_backend() -> None:
    """Matplotlib refuses to load if it does not know MPLBACKEND. Our charts need no backend."""
    if "matplotlib" in sys.modules or not (backend := os.environ.pop("MPLBACKEND", "")):
        return
    import matplotlib

    try:
        matplotlib.rcParams["backend"] = backend
    except ValueError:
        return
    os.environ["MPLBACKEND"] = backend
