"""The versioned formats of logs, policies, curves, results and runs, and whole writes."""

import contextlib
import json
import os
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

Record = dict[str, Any]  # plain values, as JSON holds them
_WRONG_CONTENT = ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile


class Unreadable(ValueError):
    """A file is damaged, of another kind, or from a later release."""


class Format(NamedTuple):
    """One kind of file. Each of its versions from 1 on stays readable."""

    kind: str
    remedy: str = ""  # for a file that is damaged, or of another kind
    version: int = 1

    @property
    def stamp(self) -> Record:
        return {"format_version": self.version}

    def encode(self, record: Record, **options: Any) -> bytes:
        """JSON with the version. `options` are those of `json.dumps`."""
        return json.dumps(self.stamp | record, **options).encode()

    def check(self, version: object, origin: object) -> None:
        if version not in range(1, self.version + 1):
            raise Unreadable(
                f"{origin} has format version {version!r}, and this active-env reads up to "
                f"{self.version}: upgrade active-env"
            )

    def decode(self, content: bytes, origin: object) -> Record:
        with self.reading(origin):
            record: Record = json.loads(content)
            self.check(record["format_version"], origin)
        return record

    @contextlib.contextmanager
    def reading(self, origin: object) -> Iterator[None]:
        """Turn whatever a wrong content raises into one ValueError that names the file."""
        try:
            yield
        except Unreadable:
            raise
        except _WRONG_CONTENT as error:
            raise Unreadable(
                f"{origin} is damaged or holds no {self.kind} ({type(error).__name__}: {error}): "
                f"{self.remedy}"
            ) from None


# Of every `to_dict`, and of the commands' JSON. Only a benchmark's are read back.
RESULTS = Format("benchmark", "name the results.json that `active-env benchmark --report` wrote")


@contextlib.contextmanager
def whole_file(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and, with `sync`, on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
