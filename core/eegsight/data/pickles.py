"""Reading pickles so that only arrays and plain containers can come out.

No name in a pickle is ever imported. The few that describe arrays map to inert records, and the
arrays are built here from raw bytes. Large payloads stay on disk until they are read.
"""

import math
import os
import pickle
import re
import struct
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar

import ml_dtypes
import numpy as np

from eegsight.errors import EEGSightError

LARGE_PAYLOAD_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_ITEMS = 5_000_000
MAX_UNPACKED_BYTES = 16 << 30
_ZIP_LENGTHS_OFFSET = 26  # In a member's header: the lengths of its name and extra field.
_TEXT_BLOCK_BYTES = 1 << 20
_PLAIN_DTYPE = re.compile(r"[biufUS]\d+")
_TORCH_STORAGES = {
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


@dataclass(frozen=True)
class DiskArray:
    """An array inside a file. Indexing reads just that part into memory."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool

    def __getitem__(self, index: Any) -> np.ndarray:
        # A fresh map for each read keeps the pages of earlier reads out of resident memory.
        mapped = np.memmap(
            self.path, self.dtype, "r", self.offset, self.shape, "F" if self.fortran else "C"
        )
        part = np.asarray(mapped[index])
        return part.copy() if np.may_share_memory(part, mapped) else part


@dataclass(frozen=True)
class _TextArray(DiskArray):
    """Protocol 2 stores each byte as a character, of one or two bytes in UTF-8: `size` in all."""

    size: int

    def __getitem__(self, index: Any) -> np.ndarray:
        shape, skipped = self.shape, 0
        if isinstance(index, tuple) and isinstance(index[0], np.ndarray) and not self.fortran:
            rows = np.arange(shape[0])[index[0]]
            skipped = int(rows.min())
            shape, index = (rows.max() + 1 - skipped, *shape[1:]), (rows - skipped, *index[1:])
        start = skipped * math.prod(shape[1:]) * self.dtype.itemsize
        stop = start + math.prod(shape) * self.dtype.itemsize
        data = explaining(self.path, lambda: self._decode(start, stop))
        flat = np.frombuffer(data, self.dtype)
        return flat.reshape(shape, order="F" if self.fortran else "C")[index]

    def _decode(self, start: int, stop: int) -> bytearray:
        first, last = np.searchsorted(self._starts, [start, stop - 1], "right") - 1
        data = bytearray()
        for block in range(first, last + 1):
            data += self._block(block)
        del data[stop - self._starts[first] :], data[: start - self._starts[first]]
        return data

    @cached_property
    def _starts(self) -> np.ndarray:
        """How many of the array's bytes come before each block of the text."""
        blocks = range(-(-self.size // _TEXT_BLOCK_BYTES))
        starts = np.cumsum([0, *(len(self._block(block)) for block in blocks)])
        if starts[-1] != math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError("an array's shape does not match its data")
        return starts

    def _block(self, number: int) -> bytes:
        """The characters that begin in this block."""
        start = number * _TEXT_BLOCK_BYTES
        with self.path.open("rb") as file:
            file.seek(self.offset + start)
            text = file.read(min(_TEXT_BLOCK_BYTES, self.size - start))
            text += file.read(text[-1] >= 0xC0)  # The rest of a character of two bytes.
        return text[0x80 <= text[0] < 0xC0 :].decode().encode("latin1")


def read_numpy(path: Path) -> Any:
    """Read a file written by `np.save` or `pickle.dump`; large arrays come as `DiskArray`."""

    def read() -> Any:
        with path.open("rb") as file:
            is_npy = file.read(6) == np.lib.format.MAGIC_PREFIX
            file.seek(0)
            if is_npy:
                short_header = np.lib.format.read_magic(file) == (1, 0)
                shape, fortran, dtype = (
                    np.lib.format.read_array_header_1_0(file)
                    if short_header
                    else np.lib.format.read_array_header_2_0(file)
                )
                if not dtype.hasobject:
                    payload = _skip(file, path, math.prod(shape) * dtype.itemsize)
                    return DiskArray(path, payload.offset, shape, dtype, fortran)
            return _Resolver().resolve(_Unpickler(file, path).load())

    return explaining(path, read)


def read_torch(path: Path) -> Any:
    """Read a file written by `torch.save`, without PyTorch.

    Tensors come as arrays, and large NumPy arrays as `DiskArray`.
    """

    def read() -> Any:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive)
            (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            prefix = index.removesuffix("data.pkl")
            member = archive.getinfo(index)
            in_place = member.compress_type == zipfile.ZIP_STORED
            with path.open("rb") if in_place else archive.open(index) as file:
                if in_place:
                    file.seek(member.header_offset + _ZIP_LENGTHS_OFFSET)
                    file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
                unpickler = _Unpickler(
                    file, path if in_place else None, lambda k: archive.read(f"{prefix}data/{k}")
                )
                return _Resolver().resolve(unpickler.load())

    return explaining(path, read)


def read_npz(path: Path) -> dict[str, np.ndarray]:
    """Read a file written by `np.savez`. An object array, such as labels, is left out."""

    def read() -> dict[str, np.ndarray]:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive)
        arrays = {}
        with np.load(path, allow_pickle=False) as stored:
            for key in stored:
                with suppress(ValueError):
                    arrays[key] = stored[key]
        return arrays

    return explaining(path, read)


def check_unpacked_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise EEGSightError(
            f"{archive.filename} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB. "
            "Save the array you need by itself."
        )


class _RefusedError(Exception):
    pass


def explaining(path: Path, read: Callable[[], Any]) -> Any:
    """Call `read`, and turn any failure into a message that names the file."""
    if not path.is_file():
        raise EEGSightError(f"{path} is missing. Check the path, or copy the file there.")
    if path.stat().st_size == 0:
        raise EEGSightError(f"{path} is empty. Download or copy it again.")
    try:
        return read()
    except _RefusedError as error:
        raise EEGSightError(
            f"{path} was refused: it {error}. Only arrays, numbers, text, lists and dictionaries "
            "are read, since anything else could run code. Save the arrays by themselves."
        ) from None
    except (EEGSightError, PermissionError):
        raise
    except Exception as error:  # A damaged pickle can fail in any way.
        raise EEGSightError(
            f"{path} is cut off, damaged or not a {path.suffix} file "
            f"({str(error) or 'it ends early'}). Download, copy or save it again."
        ) from None


@dataclass(frozen=True)
class _Payload:
    path: Path
    offset: int
    size: int


class _Text(_Payload):
    pass


def _skip(file: IO[bytes], path: Path, size: int) -> _Payload:
    offset = file.tell()
    missing = offset + size - path.stat().st_size
    if missing > 0:
        raise EOFError(f"{missing:,} bytes are missing")
    file.seek(offset + size)
    return _Payload(path, offset, size)


class _Call:
    """What a pickle asked to be called, recorded instead."""

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        self.name, self.arguments = name, arguments
        self.state: Any = None
        self.items: dict[Any, Any] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value


@dataclass(frozen=True)
class _Name:
    name: str

    def __call__(self, *arguments: Any) -> _Call:
        return _Call(self.name, arguments)


_ALLOWED = {
    "numpy": {"ndarray", "dtype"},
    "numpy.core.multiarray": {"_reconstruct", "scalar"},
    "numpy.core.numeric": {"_frombuffer"},
    "_codecs": {"encode"},
    "collections": {"OrderedDict"},
    "torch._utils": {"_rebuild_tensor_v2", "_rebuild_parameter"},
    "torch": set(_TORCH_STORAGES),
}


def _bytes_loader(length_format: str, *, is_text: bool = False) -> Callable[[Any], None]:
    def load(self: Any) -> None:
        (size,) = struct.unpack(length_format, self.read(struct.calcsize(length_format)))
        frame = self._unframer.current_frame
        in_frame = frame is not None and frame.tell() < frame.getbuffer().nbytes
        if self.path is None or in_frame or size < LARGE_PAYLOAD_BYTES:
            data = self.read(size)
            self.append(data.decode(errors="surrogatepass") if is_text else data)
        else:
            payload = _skip(self.file, self.path, size)
            self.append(_Text(**vars(payload)) if is_text else payload)

    return load


def _load_state(self: Any) -> None:
    """Only records take a state. On a payload, it could redirect the read to another file."""
    state = self.stack.pop()
    if not isinstance(self.stack[-1], _Call):
        raise _RefusedError("holds something other than arrays and plain containers")
    self.stack[-1].state = state


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, because only it lets large payloads be skipped."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        code: load
        for code, load in pickle._Unpickler.dispatch.items()
        # Extension codes can yield cached globals without asking `find_class`.
        if bytes([code]) not in (pickle.EXT1, pickle.EXT2, pickle.EXT4)
    } | {
        pickle.BINBYTES[0]: _bytes_loader("<I"),
        pickle.BINBYTES8[0]: _bytes_loader("<Q"),
        pickle.BYTEARRAY8[0]: _bytes_loader("<Q"),
        pickle.BINUNICODE[0]: _bytes_loader("<I", is_text=True),
        pickle.BUILD[0]: _load_state,
    }

    def __init__(
        self, file: IO[bytes], path: Path | None, storage: Callable[[str], bytes] | None = None
    ) -> None:
        super().__init__(file)
        self.file, self.path, self.storage = file, path, storage

    def find_class(self, module: str, name: str) -> _Name:
        if name not in _ALLOWED.get(module.replace("numpy._core", "numpy.core"), ()):
            raise _RefusedError(f"holds a Python object ({module}.{name})")
        return _Name(name)

    def persistent_load(self, reference: Any) -> np.ndarray:
        if self.storage is None:
            raise _RefusedError("refers to data outside itself")
        _, kind, key, *_ = reference
        return np.frombuffer(self.storage(key), _TORCH_STORAGES[kind.name])


class _Resolver:
    """Turns records into arrays, within the limits on nesting and size."""

    def __init__(self) -> None:
        self.items_left = MAX_ITEMS

    def resolve(self, value: Any, depth: int = 0) -> Any:
        self.items_left -= 1
        if depth > MAX_DEPTH or self.items_left < 0:
            raise _RefusedError(f"nests over {MAX_DEPTH} levels or has over {MAX_ITEMS:,} items")
        match value:
            case None | bool() | int() | float() | str() | bytes():
                return value
            case _Text(path, offset, size):
                return np.fromfile(path, np.uint8, size, offset=offset).tobytes().decode()
            case list() | tuple():
                return [self.resolve(item, depth + 1) for item in value]
            case dict() | _Call(name="OrderedDict"):
                items = value if isinstance(value, dict) else value.items
                return {
                    str(self.resolve(k, depth + 1)): self.resolve(v, depth + 1)
                    for k, v in items.items()
                }
            case _Call(name="_reconstruct", state=(_, shape, dtype, fortran, data)):
                if isinstance(data, list):  # An object array; `np.save` wraps a dict in one.
                    return self.resolve(data if shape else data[0], depth + 1)
                return _array(data, dtype, shape, fortran)
            case _Call(name="_frombuffer", arguments=(data, dtype, shape, order)):
                return _array(data, dtype, shape, order == "F")
            case _Call(name="_frombuffer", arguments=(data, dtype, shape, "K", axes)):
                return _array(data, dtype, shape, False)[...].transpose(axes)
            case _Call(name="scalar", arguments=(dtype, data)):
                return _array(data, dtype, (), False)[...].item()
            case _Call(name="_rebuild_parameter", arguments=(tensor, *_)):
                return self.resolve(tensor, depth + 1)
            case _Call(name="_rebuild_tensor_v2", arguments=(storage, offset, shape, steps, *_)):
                size = storage.itemsize
                # This constructor checks that the strides stay inside the buffer.
                strides = [step * size for step in steps]
                return np.ndarray(
                    shape, storage.dtype, storage.view(np.uint8), offset * size, strides
                )
        raise _RefusedError("holds something other than arrays and plain containers")


def _array(data: Any, record: _Call, shape: Any, fortran: bool) -> np.ndarray | DiskArray:
    code = record.arguments[0]
    if not _PLAIN_DTYPE.fullmatch(code):
        raise _RefusedError(f"holds an array of type {code}")
    dtype = np.dtype(code).newbyteorder(record.state[1])
    if isinstance(data, _Payload):
        if math.prod(shape) * dtype.itemsize != data.size:
            raise ValueError("an array's shape does not match its data")
        return DiskArray(data.path, data.offset, tuple(shape), dtype, bool(fortran))
    if isinstance(data, _Call):  # Protocol 2 stores bytes as text.
        if isinstance(text := data.arguments[0], _Text):
            return _TextArray(text.path, text.offset, tuple(shape), dtype, bool(fortran), text.size)
        data = text.encode("latin1")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")
