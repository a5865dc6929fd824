"""Timing whole processes. The sides of a comparison take turns, so that all of them see the same machine."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
FEWEST_RUNS = 5
MOST_RUNS = 300
# How long each comparison goes on, once it has the fewest runs.
SECONDS = float(os.environ.get("PKI_BENCH_SECONDS", "1"))


@dataclass
class Job:
    """A command, and an untimed shell line that runs before it each time."""

    command: str
    prepare: str = ""

    def seconds(self) -> float:
        self.get_ready()
        arguments = shlex.split(self.command)
        start = time.perf_counter()
        result = subprocess.run(arguments, check=False, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - start
        if result.returncode:
            sys.exit(f"{self.command[:200]}\nexit {result.returncode}: {result.stderr.decode()}")
        return seconds

    def megabytes(self) -> float:
        """A child of this interpreter would be charged with the interpreter's own size, so GNU time starts it."""
        self.get_ready()
        subprocess.run(["time", "-o", "peak", "-f", "%M", *shlex.split(self.command)], check=True, capture_output=True)
        return int(Path("peak").read_text()) / 1024

    def succeeds(self) -> bool:
        self.get_ready()
        return subprocess.run(shlex.split(self.command), check=False, capture_output=True).returncode == 0

    def get_ready(self) -> None:
        if self.prepare:
            shell(f"{self.prepare}; sync -f .")


@dataclass
class Cost:
    """The seconds that each run of a job took, and the peak memory of one more run."""

    runs: list[float]
    megabytes: float

    @property
    def seconds(self) -> float:
        return statistics.mean(self.runs)

    def __str__(self) -> str:
        error = statistics.stdev(self.runs) / len(self.runs) ** 0.5
        spread = f" ± {error / self.seconds:.0%}" if error > self.seconds / 50 else ""
        return f"{duration(self.seconds)}{spread}, {self.megabytes:.0f} MB"


def measure(jobs: list[Job], fewest_runs: int = FEWEST_RUNS) -> list[Cost]:
    samples: list[list[float]] = [[] for _ in jobs]
    end = time.monotonic() + SECONDS * len(jobs)
    while len(samples[0]) < fewest_runs or (time.monotonic() < end and len(samples[0]) < MOST_RUNS):
        for job, runs in zip(jobs, samples, strict=True):
            runs.append(job.seconds())
    return [Cost(runs, job.megabytes()) for job, runs in zip(jobs, samples, strict=True)]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.02 else f"{seconds * 1000:.1f} ms"


def shell(line: str) -> str:
    result = subprocess.run(["bash", "-ec", line], check=False, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{line}\n{result.stderr}")
    return result.stdout
