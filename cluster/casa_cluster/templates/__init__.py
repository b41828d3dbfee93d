"""The files that `casa cluster template` prints.

`ray_cluster.yaml` is the one place that names the nodes' image and pins their packages. The other
files take both from it, where they say @IMAGE@, @RAY@ or @INSTALL@.
"""

import re
import textwrap
from pathlib import Path

FILES = {
    "aws-roles": "aws_roles.yaml",
    "own-machines": "own_machines.yaml",
    "kuberay": "kuberay.yaml",
    "dockerfile": "Dockerfile",
}
_FOLDER = Path(__file__).resolve().parent


def template(kind: str = "aws") -> str:
    import yaml

    in_wheel = _FOLDER.parent / "ray_cluster.yaml"
    aws = (in_wheel if in_wheel.is_file() else _FOLDER.parents[2] / in_wheel.name).read_text(
        "utf-8"
    )
    if kind == "aws":
        return aws
    config = yaml.safe_load(aws)
    image, (install,) = config["docker"]["image"], config["setup_commands"]
    line_break = " \\\n    " if kind == "dockerfile" else "\n    "
    values = {
        "IMAGE": image,
        "RAY": re.findall(r"\d+\.\d+\.\d+", image)[0],
        "INSTALL": line_break.join(textwrap.wrap(install, 92, break_on_hyphens=False)),
    }
    text = (_FOLDER / FILES[kind]).read_text("utf-8")
    return re.sub(f"@({'|'.join(values)})@", lambda found: values[found[1]], text)
