"""Each folder in ../shared/cases has the reading that its README gives."""

import pytest

from casa.config import DataConfig
from casa.data import read_dataset
from casa.errors import InputError
from casa.preprocess.summary import summarize

SIX = {"frames": 12, "joints": 6, "fps": 100}
ONE_LABELLED = {"labelled": 1, "events": ["start", "end"], "first": [3, 20]}
CASES = {
    "bvh-actor-prefix-two": {"recordings": 2, "joints": 20, "normalisation": "torso"},
    "bvh-xsens-chest": {"chest": ["Chest4"]},
    "c3d-events-ignored": {"first": [10, 30]},
    "c3d-first-frame-events": {"note": "21, counts as frame 0"},
    "c3d-motive-rigid-bodies": {"joints": 16},
    "c3d-theia-rotations": {"frames": 12, "joints": 4},
    "c3d-unlabelled-markers": {"joints": 6},
    "csv-hand-21-numbered": {"normalisation": "hands"},
    "csv-hands-pinky-finger": {"normalisation": "hands"},
    "csv-holistic-prefixed": {"normalisation": "torso", "flip": True},
    "csv-kinect-bodyid": {"frames": 6, "note": "2 people"},
    "csv-one-repeated-name": {"frames": 12, "joints": 33, "note": "two joints are called"},
    "csv-optitrack-motive": SIX | {"gaps": 1, "in metres": True},
    "csv-time-in-ms": {"fps": 50},
    "csv-vicon-nexus": SIX | {"gaps": 1, "in metres": True},
    "csv-yolo-17-numbered": {"note": "--joint-names coco"},
    "csv-yolo-zero-gaps": {"gaps": 28},
    "dlc-labelled-three-index-columns": {"frames": 12, "joints": 3, "dims": 2},
    "events-file-column": ONE_LABELLED,
    "events-long": ONE_LABELLED,
    "events-numeric-extra": {"events": ["start", "end"]},
    "events-other-name": {"note": "called events.csv"},
    "events-seconds": {"error": r"For seconds, put \(s\)"},
    "events-xlsx": {"labelled": 2},
    "folder-dlc-filtered-twin": {"recordings": 4, "note": "took clip1DLC_net_filtered"},
    "folder-stray-table": {"recordings": 2, "note": "participants.csv"},
    "json-mmpose": {"frames": 12, "joints": 17, "dims": 2},
    "npy-2d-with-confidence": {"dims": 2},
    "trc-commas": SIX,
    "trc-padded-header": SIX,
    "trc-skipped-frames": {"frames": 16, "gaps": 4 * 6},
    "trc-sports2d-with-2d": {"recordings": 2, "dims": 2},
    "trc-zero-gaps": {"gaps": 3, "with gaps": ["LKNE"]},
    "tsv-qualisys-no-column-row": SIX,
}


@pytest.fixture
def cases(shared):
    if not (shared / "cases").is_dir():
        pytest.skip("needs the files in ../shared/cases")
    return shared / "cases"


def test_no_case_is_left_out(cases):
    assert {path.name for path in cases.iterdir() if path.is_dir()} == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_the_right_reading(cases, name):
    expected = dict(CASES[name])
    if "error" in expected:
        with pytest.raises(InputError, match=expected["error"]):
            read_dataset(cases / name)
        return
    dataset = read_dataset(cases / name)
    summary = summarize(dataset, DataConfig())
    found = summary | {
        "joints": len(dataset.joints),
        "gaps": round(summary["missing"] * summary["frames"] * len(dataset.joints)),
        "with gaps": [joint for joint, share in summary["missing_by_joint"].items() if share],
        "in metres": 1 < dataset.recordings[0].positions[0].max() < 2,
        "chest": summary["landmarks"].get("chest"),
        "first": summary["details"][0]["events"],
    }
    assert expected.pop("note", "") in "\n".join(summary["notes"])
    assert {key: found[key] for key in expected} == expected
