"""Writers of the formats that casa reads, so that tests can make their own files."""

import json

import numpy as np


def _cell(value, decimal="."):
    return "" if np.isnan(value) else repr(float(value)).replace(".", decimal)


def wide_csv(positions, joints, delimiter=",", decimal="."):
    axes = "xyz"[: positions.shape[2]]
    rows = [["frame", *(f"{joint}_{axis}" for joint in joints for axis in axes)]]
    rows += [
        [str(t), *(_cell(v, decimal) for v in frame.ravel())] for t, frame in enumerate(positions)
    ]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def long_csv(positions, joints, delimiter=",", decimal="."):
    rows = [["frame", "joint", *"xyz"[: positions.shape[2]]]]
    rows += [
        [str(t), joint, *(_cell(v, decimal) for v in point)]
        for t, frame in enumerate(positions)
        for joint, point in zip(joints, frame, strict=True)
    ]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def deeplabcut_csv(positions, joints, delimiter=",", decimal="."):
    """A gap is written as DeepLabCut writes it: some place, with a low likelihood."""
    coords = [*"xyz"[: positions.shape[2]], "likelihood"]
    rows = [
        ["scorer", *["network"] * (len(joints) * len(coords))],
        ["bodyparts", *(joint for joint in joints for _ in coords)],
        ["coords", *coords * len(joints)],
    ]
    likelihood = np.where(np.isnan(positions[..., :1]), 0.25, 0.75)
    values = np.concatenate([np.nan_to_num(positions, nan=7), likelihood], -1)
    rows += [
        [str(t), *(_cell(v, decimal) for v in frame.ravel())] for t, frame in enumerate(values)
    ]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def trc(positions, joints, fps=60, unit="m"):
    lines = [
        "PathFileType\t4\t(X/Y/Z)\tclip.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"{fps}\t{fps}\t{len(positions)}\t{len(joints)}\t{unit}",
        "Frame#\tTime\t" + "\t\t\t".join(joints),
        "\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(joints)) for axis in "XYZ"),
        "",
    ]
    for t, frame in enumerate(positions):
        lines.append("\t".join([str(t + 1), str(t / fps), *map(_cell, frame.ravel())]).rstrip())
    return "\n".join(lines) + "\n"


def write_c3d(path, positions, joints, fps=100, unit="m", **point_parameters):
    import ezc3d

    content = ezc3d.c3d()
    point = content["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"] = [fps], [unit]
    point["LABELS"]["value"] = list(joints)
    for name, value in point_parameters.items():
        content.add_parameter("POINT", name, value)
    ones = np.ones((*positions.shape[:2], 1))
    content["data"]["points"] = np.concatenate([positions, ones], -1).transpose(2, 1, 0)
    content.write(str(path))
    return path


def bvh(joints, parents, offsets, channels, motion, frame_time=0.0333333):
    """Joints must be in depth-first order."""

    def block(joint):
        children = [child for child, parent in enumerate(parents) if parent == joint]
        return [
            f"{'ROOT' if parents[joint] < 0 else 'JOINT'} {joints[joint]}",
            "{",
            "OFFSET " + " ".join(map(_cell, offsets[joint])),
            f"CHANNELS {len(channels[joint])} {' '.join(channels[joint])}",
            *(line for child in children for line in block(child)),
            *([] if children else ["End Site", "{", "OFFSET 0 1 0", "}"]),
            "}",
        ]

    lines = [
        "HIERARCHY",
        *block(0),
        "MOTION",
        f"Frames: {len(motion)}",
        f"Frame Time: {frame_time}",
    ]
    return "\n".join(lines + [" ".join(map(_cell, row)) for row in motion]) + "\n"


def keypoints(points):
    """x, y and confidence for each joint; zeros for a gap."""
    return np.nan_to_num(np.c_[points, np.where(np.isnan(points[:, 0]), 0, 0.9)]).ravel().tolist()


def write_openpose(folder, frames, video="clip"):
    """`frames` holds each frame's people."""
    folder.mkdir(parents=True, exist_ok=True)
    for t, people in enumerate(frames):
        content = {"version": 1.3, "people": [{"pose_keypoints_2d": keypoints(p)} for p in people]}
        (folder / f"{video}_{t:012d}_keypoints.json").write_text(json.dumps(content))
    return folder


def write_folder(folder, dataset, labelled=0):
    """A pose table for each recording, and the events of the first few."""
    folder.mkdir(parents=True, exist_ok=True)
    for r in dataset.recordings:
        (folder / f"{r.name}.csv").write_text(wide_csv(r.positions, r.joints), encoding="utf-8")
    rows = [["recording", *dataset.event_names]]
    rows += [[r.name, *map(str, r.events)] for r in dataset.recordings[:labelled]]
    if labelled:
        (folder / "events.csv").write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
    return folder
