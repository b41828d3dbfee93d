"""Writers of what motion capture programs export. Positions are given in metres."""

import struct

import numpy as np

MARKERS = ("LSHO", "RSHO", "LASI", "RASI", "LKNE", "RKNE")
_STANDING = [(0.3, 0.6, 1.45), (0.3, 0.2, 1.45), (0.34, 0.52, 1), (0.34, 0.28, 1)]
_STANDING += [(0.32, 0.53, 0.5), (0.32, 0.27, 0.5)]


def walker(frames=12, seed=0):
    """[frames, MARKERS, 3]: a body that moves on while each marker swings."""
    time = np.arange(frames)[:, None, None]
    phases = np.random.default_rng(seed).uniform(0, 7, (2, len(MARKERS), 3))
    swing = 0.04 * (np.sin(time / 5 + phases[0]) + np.sin(time / 13 + phases[1]))
    return (_STANDING + time * np.array([0.01, 0, 0]) + swing).round(4)


def text_of(rows, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def as_a_spreadsheet_saves(text, delimiter):
    """With semicolons, decimal commas, rows of one length, CRLF and a byte-order mark."""
    rows = [line.replace(".", ",").split("|") for line in text.replace(delimiter, "|").splitlines()]
    width = max(map(len, rows))
    return "\ufeff" + "".join(";".join(row + [""] * (width - len(row))) + "\r\n" for row in rows)


def _millimetres(frame, gap=""):
    return [gap if np.isnan(value) else f"{1000 * value:.1f}" for value in frame.ravel()]


def _over_columns(names, repeated=False):
    return [cell for name in names for cell in ([name] * 3 if repeated else [name, "", ""])]


def trc(positions, names=MARKERS, delimiter="\t", numbers=None, first=1):
    numbers = np.arange(len(positions)) + first if numbers is None else numbers
    rows = [
        ["PathFileType", 4, "(X/Y/Z)", "take.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate"],
        [100, 100, len(positions), len(names), "mm", 100],
        ["Frame#", "Time", *_over_columns(names)],
        ["", "", *(f"{axis}{n + 1}" for n in range(len(names)) for axis in "XYZ")],
        [],
    ]
    frames = zip(numbers, positions, strict=True)
    return text_of(rows + [[n, (n - 1) / 100, *_millimetres(p)] for n, p in frames], delimiter)


def nexus(positions, names=MARKERS, first=1, events=(), others=True):
    """`events` are (side, name, seconds). `others` adds tables of forces and of angles."""
    rows = []
    if events:
        rows += [["Events"], [100], ["Subject", "Context", "Name", "Time (s)", "Description"]]
        rows += [["Al", *event, "The instant"] for event in events] + [[]]
    if others:
        rows += [["Devices"], [1000], ["", "", "Plate - Force"], ["Frame", "Sub Frame", "Fx", "Fy"]]
        rows += [["", "", "N", "N"], *([1, n, 0.5, 700] for n in range(40)), []]
    rows += [["Trajectories"], [100], ["", "", *_over_columns(names)]]
    rows += [["Frame", "Sub Frame", *"XYZ" * len(names)], ["", "", *["mm"] * 3 * len(names)]]
    rows += [[n, 0, *_millimetres(frame)] for n, frame in enumerate(positions, first)] + [[]]
    if others:
        rows += [
            ["Model Outputs"],
            [100],
            ["", "", "Al:LHipAngles"],
            ["Frame", "Sub Frame", *"XYZ"],
        ]
        rows += [["", "", "deg", "deg", "deg"], [1, 0, 5, 6, 7]]
    return text_of(rows, ",")


def motive(positions, names=MARKERS, kind="Marker", space="Global"):
    """Before the points comes a rigid body, and after them an unlabelled marker."""
    facts = ["Format Version", 1.23, "Take Notes", "", "Capture Frame Rate", 200]
    facts += ["Export Frame Rate", "100.000000", "Total Exported Frames", len(positions)]
    count = 3 * len(names)
    rows = [
        [*facts, "Length Units", "Millimeters", "Coordinate Space", space],
        [],
        ["", "Type", *["Rigid Body"] * 8, *[kind] * count, *["Marker"] * 3],
        ["", "Name", *["Box"] * 8, *_over_columns([*names, "Unlabeled 1021"], repeated=True)],
        ["", "ID", *['"9E20"'] * (count + 11)],
        ["", "", *["Rotation"] * 4, *["Position"] * 3, "Mean Marker Error"],
        ["Frame", "Time (Seconds)", *"XYZWXYZ", "", *"XYZ" * (len(names) + 1)],
    ]
    rows[5] += ["Position"] * (count + 3)
    box = [0, 0, 0, 1, 5, 6, 7, 0.1]
    rows += [[n, n / 100, *box, *_millimetres(p), "", "", ""] for n, p in enumerate(positions)]
    return text_of(rows, ",")


def qualisys(positions, names=MARKERS, titles=False, times=False, gap="0.000", events=()):
    """`events` are (name, frame), counted from 1."""
    rows = [["NO_OF_FRAMES", len(positions)], ["NO_OF_MARKERS", len(names)], ["FREQUENCY", 100]]
    rows += [["DESCRIPTION", "--"], ["DATA_INCLUDED", "3D"]]
    rows += [["EVENT", name, frame, (frame - 1) / 100] for name, frame in events]
    rows += [["MARKER_NAMES", *names], ["TRAJECTORY_TYPES", *["Measured"] * len(names)]]
    if titles:
        rows += [
            ["Frame", "Time"] * times + [f"{n} {axis}" for n in names for axis in "XYZ"] + [""]
        ]
    rows += [[n + 1, n / 100] * times + _millimetres(p, gap) for n, p in enumerate(positions)]
    return text_of(rows, "\t")


def c3d(positions, names=MARKERS, first=1, last=None, processor="intel", scale=-1.0, **parameters):
    """The bytes of a file. A parameter is given as GROUP_NAME=texts, whole numbers or floats."""
    order = ">" if processor == "mips" else "<"

    def floats(values):
        values = np.asarray(values, f"{order}f4")
        if processor == "dec":
            return (4 * values).ravel().view("<u2").reshape(-1, 2)[:, ::-1].tobytes()
        return values.tobytes()

    def record(name, group, content):
        head = struct.pack("bb", len(name), group) + name.encode()
        return head + struct.pack(f"{order}H", len(content) + 3) + content + b"\0"

    groups, records = {}, b""
    given = {"POINT_LABELS": names, "POINT_UNITS": ["mm"], "POINT_RATE": [100.0]} | parameters
    for key, values in given.items():
        group, _, name = key.partition("_")
        if group not in groups:
            groups[group] = len(groups) + 1
            records += record(group, -groups[group], b"")
        if isinstance(values[0], str):
            texts = "".join(text.ljust(16) for text in values).encode()
            content = struct.pack("bBBB", -1, 2, 16, len(values)) + texts
        elif isinstance(values[0], int):
            content = bytes([2, 1, len(values)]) + np.array(values, f"{order}u2").tobytes()
        else:
            content = bytes([4, 1, len(values)]) + floats(values)
        records += record(name, groups[group], content)
    last = first + len(positions) - 1 if last is None else last
    header = struct.pack(f"{order}BB5H", 2, 0x50, len(names), 0, first, last, 0) + floats([scale])
    header += struct.pack(f"{order}2H", 6, 0) + floats([100])
    start = bytes([1, 0x50, 4, {"intel": 84, "dec": 85, "mips": 86}[processor]])
    points = np.c_[np.nan_to_num(1000 * positions, nan=5), -1.0 * np.isnan(positions[..., :1])]
    if scale > 0:
        data = (points / (scale, scale, scale, 1)).round().astype(f"{order}i2").tobytes()
    else:
        data = floats(points)
    padding = bytes(-len(data) % 512)
    return header.ljust(512, b"\0") + (start + records).ljust(2048, b"\0") + data + padding


def c3d_events(*events):
    """The parameters for events given as (side, name, seconds)."""
    sides, names, seconds = zip(*events, strict=True)
    times = [float(part) for time in seconds for part in divmod(time, 60)]
    return {"EVENT_CONTEXTS": sides, "EVENT_LABELS": names, "EVENT_TIMES": times}
