"""Check a cluster launcher file offline: Ray's schema, then the mistakes that it lets through."""

import json
from collections.abc import Iterator
from importlib.resources import files

import jsonschema
import yaml

from casa_cluster.check import nodes, safety, software
from casa_cluster.check.problems import Config, Problem, suggest

__all__ = ["Problem", "check"]


def check(text: str) -> list[Problem]:
    """The problems in a launcher file, the fatal ones first. Contacts nothing."""
    try:
        config = yaml.safe_load(text)  # As Ray reads it.
    except (yaml.YAMLError, ValueError) as error:
        return [Problem((), f"not valid YAML: {error}")]
    schema = json.loads(files("ray").joinpath("autoscaler/ray-schema.json").read_text())
    if problems := list(_against_schema(config, schema)):
        return problems  # The other checks rely on the file's shape.
    problems = [
        *nodes.check_provider(config, schema["properties"]["provider"]["properties"]),
        *nodes.check_node_types(config),
        *software.check_start_commands(config),
        *software.check_versions(config),
        *safety.check_exposure(config),
        *safety.check_credentials(config),
    ]
    return sorted(problems, key=lambda problem: not problem.fatal)


def _against_schema(config: Config, schema: Config) -> Iterator[Problem]:
    if not isinstance(config, dict):
        yield Problem((), "a cluster file holds `key: value` pairs")
        return
    config = json.loads(json.dumps(config, default=str))  # The schema takes only text as keys.
    for error in jsonschema.validators.validator_for(schema)(schema).iter_errors(config):
        place = tuple(error.absolute_path)
        if error.validator == "additionalProperties":
            known = error.schema["properties"]
            for key in (key for key in error.instance if key not in known):
                yield Problem((*place, key), f"Ray has no key {key} here; {suggest(key, known)}")
        elif error.validator == "type":  # jsonschema's message repeats the value, secret or not.
            yield Problem(
                place, f"{'.'.join(map(str, place))} must be of type {error.validator_value}"
            )
        else:
            yield Problem(place, error.message)
