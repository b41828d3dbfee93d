"""The skeletons that body models give: joint names, trees, and where each joint comes from."""

SMPL_POSE = 72
"""The root and 21 body joints as rotation vectors, then two hand joints that only SMPL has."""
SMPL_BODY_JOINTS = 22
MANO_POSE = 102
"""For the left hand, then the right: a translation and 16 rotation vectors."""
MANO_SHAPE = 10

# OpenPose's BODY_25: name, parent, and the model's joint (None where it is a mesh vertex).
_BODY = (
    ("nose", 1, None),
    ("neck", 8, 12),
    ("right_shoulder", 1, 17),
    ("right_elbow", 2, 19),
    ("right_wrist", 3, 21),
    ("left_shoulder", 1, 16),
    ("left_elbow", 5, 18),
    ("left_wrist", 6, 20),
    ("mid_hip", -1, 0),
    ("right_hip", 8, 2),
    ("right_knee", 9, 5),
    ("right_ankle", 10, 8),
    ("left_hip", 8, 1),
    ("left_knee", 12, 4),
    ("left_ankle", 13, 7),
    ("right_eye", 0, None),
    ("left_eye", 0, None),
    ("right_ear", 15, None),
    ("left_ear", 16, None),
    ("left_big_toe", 14, None),
    ("left_small_toe", 19, None),
    ("left_heel", 14, None),
    ("right_big_toe", 11, None),
    ("right_small_toe", 22, None),
    ("right_heel", 11, None),
)
BODY_JOINTS = tuple(name for name, _, _ in _BODY)
BODY_PARENTS = tuple(parent for _, parent, _ in _BODY)
BODY_SOURCES = tuple(source for _, _, source in _BODY)
SMPL_VERTICES = (332, 6260, 2800, 4071, 583, 3216, 3226, 3387, 6617, 6624, 6787)
SMPLX_VERTICES = (9120, 9929, 9448, 616, 6, 5770, 5780, 8846, 8463, 8474, 8635)

_FINGERS = {
    "thumb": 13,
    "index": 1,
    "middle": 4,
    "ring": 10,
    "pinky": 7,
}  # MANO's first joint of each
_THUMB_PARTS = ("cmc", "mcp", "ip", "tip")
_FINGER_PARTS = ("mcp", "pip", "dip", "tip")
_HAND = (
    "wrist",
    *(
        f"{finger}_{part}"
        for finger in _FINGERS
        for part in (_THUMB_PARTS if finger == "thumb" else _FINGER_PARTS)
    ),
)
HAND_JOINTS = tuple(f"{side}_{name}" for side in ("left", "right") for name in _HAND)
HAND_PARENTS = tuple(
    -1 if joint == 0 else wrist + (0 if joint % 4 == 1 else joint - 1)
    for wrist in (0, len(_HAND))
    for joint in range(len(_HAND))
)
HAND_SOURCES = (
    0,
    *(source for first in _FINGERS.values() for source in (first, first + 1, first + 2, None)),
)
LEFT_FINGERTIPS = (745, 317, 445, 556, 673)
RIGHT_FINGERTIPS = (745, 317, 444, 556, 673)

COCO_JOINTS = (
    "nose",
    *(
        f"{side}_{part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
