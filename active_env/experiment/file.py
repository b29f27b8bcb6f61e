"""A log's bytes on the disk: one writer, synced writes, and a check that no one else wrote."""

import codecs
import contextlib
import errno
import os
import shutil
import sys
import weakref
from pathlib import Path
from typing import BinaryIO

import filelock

from active_env.experiment.answers import new_id


class LogFile:
    """Keeps the file at `path` equal to `content`, or refuses to write."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # the working directory may change
        self.content = bytearray()
        self._file: BinaryIO | None = None
        self._locked: os.stat_result | None = None
        self._stamp: tuple[int, ...] | None = None  # while the file is known to hold `content`
        self._is_closed = False

    def open(self) -> None:
        self.content[:] = self._read()

    def _read(self) -> bytes:
        """Lock whichever file is at the path now, making it if need be, and return its bytes."""
        self._stamp = None
        is_held = (
            self._locked and self.path.exists() and os.path.samestat(self._locked, self.path.stat())
        )
        if self._file is None or not is_held:
            self._release()
            self._file = self.path.open("a+b", buffering=0)
            weakref.finalize(self, self._file.close)
            if not _lock(self._file):
                raise BlockingIOError(
                    f"another experiment is writing {self.path}: close it, or choose another log"
                )
            self._locked = os.fstat(self._file.fileno())
            _sync_folder(self.path.parent)
        self._file.seek(0)
        return self._file.read()

    def check(self) -> None:
        """Follow a file that was saved again as it was, restore a missing one, refuse an edit."""
        if self._is_closed:
            raise RuntimeError(f"the log {self.path} is closed: open the experiment again")
        try:
            if _stamp(self.path.stat()) == self._stamp:
                return
        except FileNotFoundError:
            pass
        found = self._read()
        if not found and self.content:
            self.replace(bytes(self.content))
        elif _lines(found) == _lines(bytes(self.content)):
            self.content[:] = found
        else:
            copy = self._write_beside(f"{self.path.name}.{new_id()}.accepted", bytes(self.content))
            self.close()
            raise OSError(
                f"{self.path} was changed while the experiment had it open. What the experiment "
                f"had accepted is in {copy.name}: keep the right one of the two as the log, and "
                "open the experiment again"
            )

    def append(self, data: bytes) -> None:
        """Call `check` first. After an exception, `truncate` takes back what was written."""
        assert self._file is not None
        if self.content and not self.content.endswith(b"\n"):
            data = b"\n" + data
        self._stamp = None
        self.content += data
        while data:
            data = data[self._file.write(data) :]
        _sync(self._file.fileno())
        self._stamp = _stamp(os.fstat(self._file.fileno()))

    def truncate(self, size: int) -> None:
        if self._file is not None and len(self.content) > size:
            self._stamp = None
            self._file.truncate(size)
            del self.content[size:]
            with contextlib.suppress(OSError):  # the caller is already raising the cause
                _sync(self._file.fileno())

    def replace(self, content: bytes) -> None:
        """Even after a crash, the file holds all of its old content or all of the new."""
        copy = self._write_beside(f".{self.path.name}.tmp", content)
        self._release()  # Windows replaces no open file
        copy.replace(self.path)
        self.content[:] = content
        self.check()

    def _write_beside(self, name: str, content: bytes) -> Path:
        path = self.path.with_name(name)
        with path.open("wb") as file:
            shutil.copymode(self.path, path)
            file.write(content)
            file.flush()
            _sync(file.fileno())
        return path

    def _release(self) -> None:
        self._locked = self._stamp = None
        if self._file is not None:
            self._file.close()  # which also frees the lock

    def close(self, check: bool = False) -> None:
        """With `check`, raise if an edit since the last write may have cost accepted readings."""
        try:
            if check and not self._is_closed and self.path.exists():
                self.check()
        finally:
            self._is_closed = True
            self._release()


def _lines(content: bytes) -> list[bytes]:
    return [line for line in content.removeprefix(codecs.BOM_UTF8).splitlines() if line]


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _lock(file: BinaryIO) -> bool:
    if sys.platform == "win32":
        import msvcrt

        # No one else can read a locked byte there, so lock one far beyond the end.
        file.seek(2**31 - 2)
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True
    return filelock.lock_descriptor(file.fileno(), blocking=False)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # as on a share
                raise


def _sync_folder(path: Path) -> None:
    """A new name outlasts a power cut only once its folder is synced."""
    if sys.platform != "win32":
        folder = os.open(path, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)
