"""`casa doctor`."""

from importlib import metadata
from itertools import chain

import click

_PLATFORM = ("ray", "mlflow", "optuna")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def doctor(as_json: bool) -> None:
    """Check this installation and its GPU, and time them.

    It compares each way to take a training step, checks that a resumed run ends exactly as an
    undisturbed one, and measures runs per minute. It exits with 1 if a check fails.
    """
    from casa.doctor.checks import examine, found, show

    raise SystemExit(show(chain([found("packages", _requirements)], examine()), as_json))


def _requirements() -> str:
    from packaging.requirements import Requirement

    from casa.devices.self_check import installed
    from casa.doctor.compare import Mismatch

    faults = []
    for needed in map(Requirement, metadata.requires("casa") or ()):
        version = installed(needed.name)
        wanted = needed.marker is None or needed.marker.evaluate({"extra": ""})
        if wanted and not (version and needed.specifier.contains(version, prereleases=True)):
            faults.append(f"{needed.name}{needed.specifier} (found: {version or 'none'})")
    if faults:
        raise Mismatch(f"casa needs {', '.join(faults)}. Install casa again with pip")
    return ", ".join(f"{name} {installed(name)}" for name in _PLATFORM) + "; all as casa requires"


COMMANDS: list[click.Command] = [doctor]
