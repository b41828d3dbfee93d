"""What a job asks of Slurm, and its batch script."""

import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from casa_cluster import ClusterError, Unreachable
from casa_cluster.slurm import commands
from casa_cluster.slurm.share import RESERVED_MIB

WARNING_SECONDS = 90
"""Before its time limit, a job is given this long to save its runs."""
CORES = (8, 4, 2, 1)
"""For each GPU, or for a node without one: the first that Slurm accepts."""
MIB_PER_CORE, MIB_PER_GPU = 1500, 2500

_NEEDED = "casa sets it for its own needs"
_REFUSED = {
    ("--nodes", "-N"): "use casa's own --nodes",
    ("--cpus-per-task", "--cpus-per-gpu", "-c"): "use --cpus-per-node",
    ("--time", "-t"): "use casa's own --time",
    ("--array", "-a"): "one job runs the whole sweep; for an array, put `casa run` in its script",
    ("--output", "--error", "--open-mode", "-o", "-e"): "`casa logs` prints the job's output",
    ("--ntasks", "--ntasks-per-node", "--signal", "--chdir", "--wrap", "-n", "-D"): _NEEDED,
    ("--test-only", "--wait", "-W"): "use --dry-run, or `casa logs --follow`",
}
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


@dataclass(frozen=True)
class Needs:
    """The least that one trial needs."""

    cpus: float = 1
    gpus: float | None = None
    """None where a GPU is welcome, but not needed."""
    gib: float = 0


@dataclass(frozen=True)
class Request:
    """CPUs, GPUs and memory are for each node. None leaves them open."""

    nodes: int = 1
    gpus: int | None = None
    cpus: int | None = None
    time: str | None = None
    extra: tuple[str, ...] = ()
    """The user's own options for sbatch."""
    mib: int | None = None

    def __post_init__(self) -> None:
        if self.time is not None:
            _seconds(self.time)
        for word in self.words:
            name = word.partition("=")[0] if word.startswith("--") else word[:2]
            for names, advice in _REFUSED.items():
                if name in names:
                    raise ClusterError(f"--sbatch cannot pass {name}: {advice}")
        if self.words and not self.words[0].startswith("-"):
            raise ClusterError(
                f"--sbatch {self.words[0]}: write the option as for sbatch, "
                "as in --sbatch=--partition=gpu"
            )
        if self.gpus is not None and self.own_gpus:
            raise ClusterError("ask for GPUs either with --gpus-per-node or through --sbatch")

    @property
    def words(self) -> list[str]:
        return [word for text in self.extra for word in _words(text)]

    @property
    def own_gpus(self) -> int:
        """How many GPUs the user's own options name, as in `--gres=gpu:a100:2`."""
        options = r"--gres[= ](?:\S*,)?gpu\b|--gpus(?:-per-\w+)?[= ]|-G ?"
        found = re.search(rf"(?:^| )(?:{options})([^\s,]*)", " ".join(self.words))
        count = found[1].rpartition(":")[2] if found else "0"
        return int(count) if count.isdigit() else 1

    def options(self) -> list[list[str]]:
        """For sbatch, a list of words for each line. The user's come last, and so they win."""
        warning = min(WARNING_SECONDS, _seconds(self.time or "0") // 4 or WARNING_SECONDS)
        # Every site knows --gres, but a second one would replace it.
        gpus = "--gpus-per-node=" if self._passes("--gres") else "--gres=gpu:"
        own = [
            f"--nodes={self.nodes}",
            "--ntasks-per-node=1",
            f"--cpus-per-task={self.cpus}",
            f"{gpus}{self.gpus}" if self.gpus else "",
            f"--mem={self.mib}M" if self.mib else "",
            f"--time={self.time}" if self.time else "",
            f"--signal=B:USR1@{warning}",
            # Not --no-kill: a job would then idle until its limit after losing its first node.
            "--requeue",
        ]
        return [[option] for option in own if option] + [_words(text) for text in self.extra]

    def fitted(self, needs: Needs, ask_slurm: bool = True) -> "Request":
        """With what is open filled in: the most that is of use and that Slurm would accept."""
        for what, need, asked in (("CPU", needs.cpus, self.cpus), ("GPU", needs.gpus, self.gpus)):
            if asked is not None and (need or 0) > asked:
                raise ClusterError(
                    f"a trial needs {need:g} {what}, and --{what.lower()}s-per-node is {asked}: "
                    "raise it, or change `resources:` or train.device in the spec"
                )
        refusal = ClusterError()
        for candidate in self._candidates(needs):
            options = [word for line in candidate.options() for word in line]
            try:
                if ask_slurm:
                    commands.run("sbatch", "--test-only", *options, script="#!/bin/sh\n")
                return candidate
            except Unreachable:
                raise
            except ClusterError as error:
                refusal = ClusterError(f"{error} (the job asked for {candidate})")
        raise refusal

    def _candidates(self, needs: Needs) -> Iterator["Request"]:
        gpu_counts: list[int | None] = [self.gpus]
        if self.gpus is None and not self.own_gpus:
            gpu_counts = [1, 0] if needs.gpus is None else [math.ceil(needs.gpus)]
        for gpus in gpu_counts:
            count = gpus or self.own_gpus
            useful = (max(cores * max(1, count), math.ceil(needs.cpus)) for cores in CORES)
            cpu_counts = [self.cpus] if self.cpus else list(dict.fromkeys(useful))
            for cpus in () if self._passes("--mem") else cpu_counts:
                for_runs = max(cpus * MIB_PER_CORE + count * MIB_PER_GPU, needs.gib * 1024)
                yield replace(self, gpus=gpus, cpus=cpus, mib=RESERVED_MIB + math.ceil(for_runs))
            # Some sites allot memory by the core, and refuse a job that asks for any.
            yield from (replace(self, gpus=gpus, cpus=cpus) for cpus in cpu_counts)

    def _passes(self, prefix: str) -> bool:
        return any(word.startswith(prefix) for word in self.words)

    def __str__(self) -> str:
        def some(number: int | None, noun: str) -> str:
            return f"{number} {noun}{'s' * (number != 1)}"

        parts = [some(self.cpus, "CPU")]
        parts += [some(self.gpus, "GPU")] if self.gpus else []
        parts += [f"{self.mib / 1024:.1f} GiB"] if self.mib else []
        return f"{some(self.nodes, 'node')} with {', '.join(parts)}"


@dataclass(frozen=True)
class Script:
    name: str
    request: Request
    log: Path
    code: Path
    """A folder of packages. It is also the working directory, where Python looks first."""
    command: Sequence[str]
    variables: Mapping[str, str]

    def __post_init__(self) -> None:
        if set(str(self.log)) & set("\\\n"):
            raise ClusterError(f"Slurm cannot write to {self.log}: move the store to a plain path")

    def _options(self) -> list[list[str]]:
        output = str(self.log).replace("%", "%%")
        own = [f"--job-name={self.name}", f"--output={output}", "--open-mode=append"]
        return [[option] for option in (*own, f"--chdir={self.code}")] + self.request.options()

    def __str__(self) -> str:
        variables = {"PYTHONPATH": str(self.code), **self.variables}
        lines = [
            "#!/bin/bash",
            *(f"#SBATCH {' '.join(map(_quoted, line))}" for line in self._options()),
            "",
            *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
            f"exec {shlex.join(self.command)}",
        ]
        return "\n".join(lines) + "\n"

    def submit(self) -> str:
        # SBATCH_* variables would override the script's lines, but not the command line.
        return commands.sbatch([word for line in self._options() for word in line], str(self))


def _words(text: str) -> list[str]:
    try:
        return shlex.split(" ".join(text.splitlines()))
    except ValueError:
        raise ClusterError(f"--sbatch {text}: a quote is not closed") from None


def _quoted(word: str) -> str:
    """As sbatch reads its lines, which is not quite as a shell does."""
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _seconds(time: str) -> int:
    """A time limit, read as Slurm reads it. 0 is none."""
    if not (found := _TIME.fullmatch(time)):
        raise ClusterError(
            f"--time {time}: write minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS, as in 4:00:00"
        )
    days, *parts = found.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    rest = sum(int(part or 0) * unit for part, unit in zip(parts, units, strict=True))
    return int(days or 0) * 86_400 + rest
