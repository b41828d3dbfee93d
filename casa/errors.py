"""The errors that callers are meant to catch."""


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause and needs no traceback."""


class SettingError(InputError):
    """A setting is unknown or has a bad value. `key` lets a spec point at its line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key

    def __str__(self) -> str:
        return self.args[1]


class Diverged(RuntimeError):
    """Training produced a loss or weights that are not finite."""
