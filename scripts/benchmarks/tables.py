"""Measuring each kind of row, and printing the tables as docs/performance.md has them."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable

from .timing import FEWEST_RUNS, Cost, Job, duration, measure

PEERS = ("Command", "`pki`", "Peer", "Its cost", "Speed-up")
SIZES = ("Command", "Usual input", "Cost", "At ten times the input")
FLOORS = ("Command", "`pki`", "Floor", "Times the floor")
BASELINES = ("Command", "`pki`", "Baseline", "Times the baseline")
BASELINE = os.environ.get("PKI_BENCH_BASELINE")


class Tables:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, ...], list[str]] = {PEERS: [], SIZES: [], FLOORS: [], BASELINES: []}

    def beside_peers(self, title: str, ours: Job, peers: dict[str, Job], fewest_runs: int = FEWEST_RUNS) -> None:
        present = {name: job for name, job in peers.items() if is_installed(shlex.split(job.command)[0])}
        own, *others = self.measure(title, [ours, *present.values()], fewest_runs)
        if not present:
            self.add(PEERS, title, own, "", "", "")
        first_cells = [title, str(own)]
        for name, other in zip(present, others, strict=True):
            self.add(PEERS, *first_cells, name, other, f"{other.seconds / own.seconds:.1f}x")
            first_cells = ["", ""]

    def at_two_sizes(self, title: str, usual_input: str, job_at: Callable[[int], Job]) -> None:
        """`job_at` gives the job for so many times the usual input."""
        (usual,) = self.measure(f"{title}, {usual_input}", [job_at(1)])
        (large,) = self.measure(f"{title}, ten times {usual_input}", [job_at(10)])
        self.add(SIZES, title, usual_input, usual, large)

    def beside_floor(self, title: str, job: Job, work_seconds: float) -> None:
        """The floor is starting the program, and then the work that it cannot avoid."""
        own, start = self.measure(title, [job, Job("pki --version")])
        floor = start.seconds + work_seconds
        self.add(FLOORS, title, own, duration(floor), f"{own.seconds / floor:.1f}x")

    def measure(self, title: str, jobs: list[Job], fewest_runs: int = FEWEST_RUNS) -> list[Cost]:
        """The first job is ours. The baseline takes turns with it, if there is one and it has that command."""
        ours = jobs[0]
        baseline = Job(ours.command.replace("pki ", f"{BASELINE} ", 1), ours.prepare)
        if not (BASELINE and baseline.succeeds()):
            return measure(jobs, fewest_runs)
        *costs, old = measure([*jobs, baseline], fewest_runs)
        self.add(BASELINES, title, costs[0], old, f"{costs[0].seconds / old.seconds:.2f}x")
        return costs

    def add(self, heading: tuple[str, ...], *cells: object) -> None:
        self.rows[heading].append(row(*cells))
        print(row(*cells), file=sys.stderr, flush=True)

    def __str__(self) -> str:
        filled = [(heading, rows) for heading, rows in self.rows.items() if rows]
        return "\n\n".join("\n".join([row(*heading), row(*["---"] * len(heading)), *rows]) for heading, rows in filled)


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def is_installed(program: str) -> bool:
    if not shutil.which(program):
        print(f"Skipped what needs {program}, as it is not on PATH.", file=sys.stderr)
    return bool(shutil.which(program))
