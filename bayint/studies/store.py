"""A folder of finished replicates, from which a study resumes."""

import hashlib
import json
import warnings
from io import BytesIO
from pathlib import Path

import numpy as np

from bayint._support.arguments import listing
from bayint._support.atomic import written_whole
from bayint._support.errors import BayintWarning, InputError
from bayint.studies.replicates import Record, Study
from bayint.version import __version__

_ARRAYS = {"shapley", "eta", "converged", "tail_prob", "error", "seconds"}


class Store:
    """settings.json, and a file for each replicate. Each appears whole or not at all."""

    def __init__(self, folder: Path, study: Study) -> None:
        self._folder, path, settings = folder, folder / "settings.json", _settings(study)
        self._shape = len(study.models), 3, *study.target.shapley.shape
        folder.mkdir(parents=True, exist_ok=True)
        if path.exists():
            before = _read_settings(path)
            for key, now in settings.items():
                if before.get(key) != now:
                    raise InputError(
                        f"The folder {str(folder)!r} holds a study with other settings: {key} was "
                        f"{before.get(key)}, and is now {now}. Restore that, or use a new folder."
                    )
        elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise InputError(
                f"The folder {str(folder)!r} holds files but no study. Use a new or empty folder."
            )
        else:
            with written_whole(path) as partial:
                partial.write_text(json.dumps(settings, indent=2), encoding="utf-8")

    def finished(self, replicates: range) -> dict[int, Record]:
        """A damaged file counts as unfinished, since the seed gives its replicate again."""
        records, damaged = {}, []
        for replicate in replicates:
            if (path := self._path(replicate)).exists():
                if (record := self._intact(path.read_bytes())) is None:
                    damaged.append(path.name)
                else:
                    records[replicate] = record
        if damaged:
            warnings.warn(
                BayintWarning(
                    f"Damaged in {str(self._folder)!r}, and so run again: {listing(damaged)}."
                ),
                stacklevel=3,
            )
        return records

    def _intact(self, content: bytes) -> Record | None:
        try:
            with np.load(BytesIO(content)) as arrays:
                if arrays.zip.testzip() is not None:
                    return None
                record = dict(arrays)
        except Exception:  # zipfile and NumPy raise a dozen kinds, by where the damage lies
            return None
        whole = record.keys() >= _ARRAYS and record["shapley"].shape == self._shape
        return record if whole else None

    def save(self, replicate: int, record: Record) -> None:
        with written_whole(self._path(replicate)) as partial, partial.open("wb") as file:
            np.savez(file, **record)  # type: ignore[arg-type]

    def forget(self, replicates: range) -> None:
        """With the last of them go the settings, so that the folder is free for others."""
        for replicate in replicates:
            self._path(replicate).unlink()
        if not count_finished(self._folder):
            (self._folder / "settings.json").unlink()

    def _path(self, replicate: int) -> Path:
        return self._folder / f"replicate-{replicate:05d}.npz"


def _read_settings(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{str(path)!r} is damaged, so nothing says which study the replicates beside it "
            "belong to. Restore it, or use a new folder."
        ) from error


def _settings(study: Study) -> dict[str, str]:
    """All that decides a replicate. A function has no name to compare, so its values stand in."""
    target = study.target
    values = np.column_stack([target.shapley, target.eta]).astype(np.float32)
    settings = {
        "version": __version__,
        "seed": study.seed,
        "n_train": study.n_train,
        "n_test": len(target.rows),
        "prob": study.prob,
        "sampling": study.sampling,
        "models": dict(study.models),
        "truth": study.truth,
        "the checksum of the true values": hashlib.sha256(values.tobytes()).hexdigest()[:16],
    }
    return {key: str(value) for key, value in settings.items()}


def count_finished(folder: Path) -> int:
    return len(list(folder.glob("replicate-*.npz")))
