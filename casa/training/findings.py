"""What a run found out about its training recordings, in words. `model.info["found"]` holds it."""

from collections.abc import Mapping

_SENTENCES = {
    ("one_order", True): "The steps come once and in one order, so there is a shared timeline.",
    ("one_order", False): "Steps recur or change places, so there is no shared timeline.",
    ("sides_alternate", True): "Left and right take turns, so left is matched with left only.",
    ("sides_alternate", False): "Left and right do not take turns, "
    "so a mirror image matches its original.",
}


def in_words(found: Mapping[str, bool]) -> list[str]:
    return [_SENTENCES[finding] for finding in found.items() if finding in _SENTENCES]
