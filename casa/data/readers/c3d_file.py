"""The bytes of a C3D file: its parameters, points and segments (the format of c3d.org)."""

import math
from pathlib import Path

import numpy as np

from casa.errors import InputError
from casa.util import limits

_BLOCK = 512
_MAGIC = 0x50
_INTEL, _DEC, _MIPS = 84, 85, 86
_WORD = 2**16
_HAS_EVENTS = 12345
_MOST_HEADER_EVENTS = 18
_SEGMENT_VALUES = 17  # a 4 x 4 matrix by columns, and its reliability


class C3dFile:
    def __init__(self, path: Path) -> None:
        limits.check_count("bytes", path.stat().st_size, limits.MAX_TEXT_BYTES)
        self._bytes = content = path.read_bytes()
        if len(content) < 2 or content[1] != _MAGIC or content[0] < 1:
            raise InputError("not a C3D file")
        start = (content[0] - 1) * _BLOCK
        if len(content) < start + _BLOCK or content[start + 3] not in (_INTEL, _DEC, _MIPS):
            raise InputError("the C3D header is cut short or damaged")
        self._processor = content[start + 3]
        self._order = ">" if self._processor == _MIPS else "<"
        self.points, analogs, self.first, self._last = self._words(2, 4).tolist()
        self._start = (int(self._words(16, 1)[0]) - 1) * _BLOCK
        self._parameters = self._read_parameters(start + 4)
        self._scale = float(self._floats(12, 1)[0])
        self.rate = self.number("POINT:RATE") or float(self._floats(20, 1)[0])
        self._width = 4 * self.points + analogs

    def texts(self, name: str) -> list[str]:
        """A list of more than 255 goes on in NAME2, NAME3 and so on."""
        parts = (self._parameters.get(f"{name}{n}") for n in ("", *range(2, 40)))
        return [text for part in parts if isinstance(part, list) for text in part]

    def numbers(self, name: str) -> np.ndarray:
        value = self._parameters.get(name)
        return value.astype(float) if isinstance(value, np.ndarray) else np.zeros(0)

    def number(self, name: str) -> float:
        return float(np.nan_to_num(next(iter(self.numbers(name)), 0)))

    @property
    def first_frame(self) -> int:
        """The header's 16 bits may be too few for it."""
        wide = self._wide("TRIAL:ACTUAL_START_FIELD")
        return wide if wide >= _WORD and self.first in (_WORD - 1, wide % _WORD) else self.first

    def markers(self, kept: list[int]) -> np.ndarray:
        """[frames, kept, 3] in the file's unit, NaN for a gap."""
        size = self._width * (4 if self._scale < 0 else 2)
        segments = int(self.number("ROTATION:USED") and self.number("ROTATION:DATA_START"))
        end = (segments - 1) * _BLOCK if segments else len(self._bytes)
        frames = self._frames(self._start, end if end > self._start else len(self._bytes), size)
        limits.check_recording(frames, len(kept))
        count = frames * self._width
        if self._scale < 0:
            values, scale = self._floats(self._start, count), 1.0
        else:
            values, scale = self._words(self._start, count, "i2"), self._scale
        points = values.reshape(frames, self._width)[:, : 4 * self.points]
        points = points.reshape(frames, self.points, 4)[:, kept]
        with np.errstate(invalid="ignore"):  # some writers' gaps are NaNs that signal
            return np.where(points[..., 3:] < 0, np.nan, points[..., :3] * scale)

    def segments(self) -> tuple[np.ndarray, int]:
        """The origins [samples, segments, 3], and the number of samples in a frame."""
        count = int(self.number("ROTATION:USED"))
        ratio = self.number("ROTATION:RATIO") or self.number("ROTATION:RATE") / (self.rate or 1)
        ratio = max(1, round(ratio))
        start = (int(self.number("ROTATION:DATA_START")) - 1) * _BLOCK
        samples = ratio * self._frames(start, len(self._bytes), 4 * _SEGMENT_VALUES * count * ratio)
        limits.check_recording(samples, count)
        values = self._floats(start, samples * count * _SEGMENT_VALUES)
        values = values.reshape(samples, count, _SEGMENT_VALUES)
        return np.where(values[..., 16:] < 0, np.nan, values[..., 12:15]), ratio

    def header_events(self) -> list[tuple[float, str]]:
        """The seconds and labels that older programs keep in the header."""
        key, count = self._words(298, 2).tolist()
        if key != _HAS_EVENTS or count > _MOST_HEADER_EVENTS:
            return []
        labels = _texts(self._bytes[396 : 396 + 4 * count], 4)
        return list(zip(self._floats(304, count).tolist(), labels, strict=True))

    def _frames(self, start: int, end: int, size: int) -> int:
        """The header counts to 65,535. Writers then stop there, or start again from 0."""
        if start < _BLOCK:
            raise InputError("the C3D header is damaged: it does not say where the data start")
        held = max(0, min(end, len(self._bytes)) - start) // size
        declared = (self._last - self.first) % _WORD + 1
        stated = self.number("POINT:FRAMES")
        if self._last == _WORD - 1 or held >= declared + _WORD:
            trial = self._wide("TRIAL:ACTUAL_END_FIELD") - self.first_frame + 1
            counts = (trial, self.number("POINT:LONG_FRAMES"), stated * (stated != _WORD - 1))
            if longer := [int(count) for count in counts if count > declared]:
                declared = longer[0]
            elif self._last != _WORD - 1:
                declared += (held - declared) // _WORD * _WORD
            else:  # all that the file holds, less the zeros that fill its last block
                tail = self._bytes[start + held * size - _BLOCK : start + held * size]
                declared = max(declared, held - (len(tail) - len(tail.rstrip(b"\0"))) // size)
        limits.check_declared(declared, held)
        return declared

    def _wide(self, name: str) -> int:
        """A number that is kept as two words, the low one first."""
        words = np.nan_to_num(self.numbers(name)[:2])
        return int(words @ (1, _WORD)[: len(words)])

    def _words(self, offset: int, count: int, kind: str = "u2") -> np.ndarray:
        return np.frombuffer(self._bytes, self._order + kind, count, offset)

    def _floats(self, offset: int, count: int) -> np.ndarray:
        if self._processor != _DEC:
            return self._words(offset, count, "f4")
        # DEC's floats have their halves swapped, and an exponent that is larger by 2.
        with np.errstate(invalid="ignore"):
            return self._words(offset, 2 * count).reshape(-1, 2)[:, ::-1].ravel().view("<f4") / 4

    def _read_parameters(self, at: int) -> dict[str, list[str] | np.ndarray]:
        content, groups, found = self._bytes, {}, []
        try:
            while (length := abs(_signed(content[at]))) and (group := _signed(content[at + 1])):
                name = content[at + 2 : at + 2 + length].decode("latin-1").upper()
                at += 2 + length
                if group < 0:
                    groups[-group] = name
                else:
                    found.append((group, name, self._value(at + 2)))
                if not (step := int(self._words(at, 1)[0])) or at < self._start <= at + step:
                    break
                at += step
        except (IndexError, ValueError):
            raise InputError("the C3D parameters are cut short or damaged") from None
        return {f"{groups.get(group)}:{name}": value for group, name, value in found}

    def _value(self, at: int) -> list[str] | np.ndarray:
        kind, rank = _signed(self._bytes[at]), self._bytes[at + 1]
        shape, at = list(self._bytes[at + 2 : at + 2 + rank]), at + 2 + rank
        count = math.prod(shape)
        if kind == -1:
            return _texts(self._bytes[at : at + count], shape[0] if shape else 1)
        if kind == 4:
            return self._floats(at, count)
        return self._words(at, count, "u2" if kind == 2 else "u1")


def _signed(byte: int) -> int:
    return byte - 256 * (byte > 127)


def _texts(content: bytes, width: int) -> list[str]:
    pieces = (content[at : at + width] for at in range(0, len(content), width or 1))
    return [piece.decode(errors="replace").strip(" \0") for piece in pieces]
