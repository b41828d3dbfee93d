"""The joints of pose estimators whose files only number them."""

from casa.body.layouts import BODY_JOINTS, COCO_JOINTS
from casa.data.dataset import unnamed


def _both(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts for side in ("left", "right"))


MEDIAPIPE = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *_both("ear"),
    "mouth_left",
    "mouth_right",
    *_both("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
    *_both("hip", "knee", "ankle", "heel", "foot_index"),
)
_HALPE = (*COCO_JOINTS, "head", "neck", "mid_hip", *_both("big_toe", "small_toe", "heel"))
_OPENPOSE_18 = tuple(joint for joint in BODY_JOINTS[:19] if joint != "mid_hip")
_FEET = BODY_JOINTS[19:]

# Of the whole-body layouts (133 and 136 points), the body and feet are read.
_BY_COUNT = {
    15: ("head", *_OPENPOSE_18[1:14], "torso"),
    17: COCO_JOINTS,
    18: _OPENPOSE_18,
    25: BODY_JOINTS,
    26: _HALPE,
    33: MEDIAPIPE,
    133: (*COCO_JOINTS, *_FEET),
    136: _HALPE,
}


def keypoint_names(count: int) -> tuple[str, ...]:
    """Names for the leading keypoints of an OpenPose or COCO-style list."""
    return _BY_COUNT.get(count, unnamed(count))
