"""Reading a PyTorch checkpoint as plain data: nothing that the file names is imported or run."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from maincharacter.base.arrays import Floats

_STORAGE_TYPES = {"HalfStorage": "<f2", "FloatStorage": "<f4", "DoubleStorage": "<f8"}
_MAX_UNPACKED_BYTES = 2 << 30


class Record:
    """Stands in for whatever class or function the pickle names, and keeps what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _RecordingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ("collections", "OrderedDict"):
            return type(name, (OrderedDict,), {})
        return type(name, (Record,), {})

    def persistent_load(self, pid: Any) -> Any:
        return pid


class Module:
    """One `torch.nn.Module` of a checkpoint: its class name, children, settings and tensors."""

    def __init__(self, record: Record, storages: dict[str, bytes]) -> None:
        self.kind = type(record).__name__
        self.settings: dict[str, Any] = record.state
        self._storages = storages

    def __getitem__(self, name: str | int) -> "Module":
        return Module(self.settings["_modules"][str(name)], self._storages)

    def __contains__(self, name: str) -> bool:
        return name in self.settings["_modules"]

    def __iter__(self) -> Iterator["Module"]:
        return (self[name] for name in self.settings["_modules"])

    def tensor(self, name: str) -> Floats | None:
        """A parameter, buffer or tensor attribute as float32; None if the module has none."""
        record = (self.settings | self.settings["_parameters"] | self.settings["_buffers"])[name]
        if record is None:
            return None
        if type(record).__name__ == "_rebuild_parameter":
            record = record.arguments[0]
        (_, storage_type, key, *_), offset, shape, strides = record.arguments[:4]
        dtype = np.dtype(_STORAGE_TYPES[storage_type.__name__])
        steps = [stride * dtype.itemsize for stride in strides]
        # Unlike `as_strided`, this constructor checks that the view lies within its buffer.
        view = np.ndarray(shape, dtype, self._storages[key], offset * dtype.itemsize, steps)
        return view.astype(np.float32)


def read_checkpoint(file: Path | IO[bytes]) -> Module:
    """The model of an Ultralytics checkpoint."""
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES >> 30} GiB")
        names = archive.namelist()
        storages = {
            name.rsplit("/", 1)[1]: archive.read(name) for name in names if "/data/" in name
        }
        with archive.open(f"{names[0].split('/')[0]}/data.pkl") as pickled:
            checkpoint = _RecordingUnpickler(pickled).load()
    return Module(checkpoint.get("ema") or checkpoint["model"], storages)
