"""The largest inputs that casa accepts. Readers check them before they allocate."""

from casa.errors import InputError

MAX_FRAMES = 200_000
MAX_JOINTS = 1_000
MAX_RECORDINGS = 100_000
MAX_ARRAY_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 2**29


def check_count(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is more than the limit of {limit:,}")


def check_recording(frames: int, joints: int) -> None:
    check_count("frames", frames, MAX_FRAMES)
    check_count("joints", joints, MAX_JOINTS)
    check_count("bytes of positions", frames * joints * 3 * 8, MAX_ARRAY_BYTES)


def check_declared(declared: int, held: int) -> None:
    if held < declared:
        raise InputError(f"it is cut short: the header declares {declared} frames, it holds {held}")
