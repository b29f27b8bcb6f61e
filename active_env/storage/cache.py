"""Solutions and tuned settings on disk. The cache only saves time, so its faults are no errors."""

import contextlib
import os
from pathlib import Path

import numpy as np
import platformdirs

from active_env.arrays import Tables
from active_env.storage.files import Format, whole_file
from active_env.storage.sources import source_digest

_FORMAT = Format("cached tables")
MAX_BYTES = 2 * 2**30
_MAX_BYTES_IN_MEMORY = 2**28
_recent: dict[Path, Tables] = {}


def _path(kind: str, key: str) -> Path:
    root = os.environ.get("ACTIVE_ENV_CACHE_DIR") or platformdirs.user_cache_path("active-env")
    return Path(root, kind, f"{key}-{source_digest()}.npz")


def load(kind: str, key: str) -> Tables | None:
    path = _path(kind, key)
    if path in _recent:
        return _remember(path, _recent.pop(path))
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            tables = dict(archive)  # reading checks each array's CRC
        _FORMAT.check(tables.pop("format_version"), path)
        if tables.pop("key") != path.stem or tables.pop("names").tolist() != list(tables):
            return None
    except Exception:  # zipfile and NumPy raise a dozen kinds of error for a damaged file
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return _remember(path, tables)


def store(kind: str, key: str, tables: Tables, most_bytes: int | None = None) -> Tables:
    path = _path(kind, key)
    labels = {**_FORMAT.stamp, "key": path.stem, "names": list(tables)}
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path, sync=False) as file:
            np.savez(file, **labels, **tables)  # type: ignore[arg-type]
        _drop_least_used(path.parent, most_bytes or MAX_BYTES)
    return _remember(path, tables)


def _remember(path: Path, tables: Tables) -> Tables:
    _recent[path] = tables
    while len(_recent) > 1 and _bytes_in_memory() > _MAX_BYTES_IN_MEMORY:
        del _recent[next(iter(_recent))]
    return tables


def _bytes_in_memory() -> int:
    return sum(array.nbytes for tables in _recent.values() for array in tables.values())


def _drop_least_used(folder: Path, most_bytes: int) -> None:
    files = {path: path.stat() for end in ("*.npz", "*.partial") for path in folder.glob(end)}
    kept = 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime):
        kept += files[path].st_size
        if kept > most_bytes:
            path.unlink()
