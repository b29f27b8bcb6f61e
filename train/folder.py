"""A run's folder. A kill at any moment leaves the last checkpoint whole."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from stable_baselines3.common.base_class import BaseAlgorithm

from active_env.agents.learned import POLICY_FILE

FORMAT_VERSION = 1
MODEL_FILE, RECORD_FILE, CURVE_FILE = "model.zip", "run.json", "curve.png"
Record = dict[str, Any]


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def as_json(record: Record) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1).encode()


def from_json(content: bytes, origin: Path) -> Record:
    try:
        record: Record = json.loads(content)
        version = record["format_version"]
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{origin} is damaged: remove its folder, or choose another") from None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{origin} has format version {version}, and this active-env reads {FORMAT_VERSION}: "
            "upgrade active-env, or choose another folder"
        )
    return record


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other processes out of it."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: name a folder for the results")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another run is writing to {folder}: choose another folder") from None
    try:
        yield
    finally:
        lock.release()


def holds_a_run(folder: Path) -> bool:
    return any((folder / n).exists() for n in (MODEL_FILE, RECORD_FILE, POLICY_FILE, CURVE_FILE))


def save_checkpoint(folder: Path, model: BaseAlgorithm, record: Record) -> None:
    """The record goes inside SB3's own archive, so that the two cannot fall out of step."""
    content = io.BytesIO()
    model.save(content, exclude=["_last_obs", "_last_original_obs", "_last_lstm_states"])
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(RECORD_FILE, as_json(record))
    write_whole(folder / MODEL_FILE, content.getvalue())


def read_checkpoint(folder: Path) -> Record:
    path = folder / MODEL_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            return from_json(archive.read(RECORD_FILE), path)
    except (FileNotFoundError, zipfile.BadZipFile, KeyError):
        raise ValueError(
            f"{path} is missing or is no checkpoint of `active-env train`: choose another folder"
        ) from None
