"""A run's folder. A kill at any moment leaves the last checkpoint whole."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import filelock
from stable_baselines3.common.base_class import BaseAlgorithm

from active_env.agents.learned import POLICY_FILE
from active_env.storage.files import Format, Record, whole_file

FORMAT = Format("run of `active-env train`", "remove its folder, or choose another")
MODEL_FILE, RECORD_FILE, CURVE_FILE = "model.zip", "run.json", "curve.png"


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other processes out of it."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: name a folder for the results")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another run is writing to {folder}: choose another folder") from None
    with held:
        yield


def holds_a_run(folder: Path) -> bool:
    return any((folder / n).exists() for n in (MODEL_FILE, RECORD_FILE, POLICY_FILE, CURVE_FILE))


def save_checkpoint(folder: Path, model: BaseAlgorithm, record: Record) -> None:
    """The record goes inside SB3's own archive, so that the two cannot fall out of step."""
    content = io.BytesIO()
    model.save(content, exclude=["_last_obs", "_last_original_obs", "_last_lstm_states"])
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(RECORD_FILE, FORMAT.encode(record, indent=1))
    with whole_file(folder / MODEL_FILE) as file:
        file.write(content.getvalue())


def read_checkpoint(folder: Path) -> Record:
    path = folder / MODEL_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            return FORMAT.decode(archive.read(RECORD_FILE), path)
    except (FileNotFoundError, zipfile.BadZipFile, KeyError):
        raise ValueError(
            f"{path} is missing or is no checkpoint of `active-env train`: choose another folder"
        ) from None
