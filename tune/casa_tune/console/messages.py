"""Lines for the user, on stderr."""

from rich.console import Console


def say(message: str) -> None:
    """A line on stderr, above the live display if there is one."""
    Console(stderr=True).print(message, markup=False, emoji=False, highlight=False, soft_wrap=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
