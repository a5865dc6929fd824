"""`verify` and `inspect` on many clusters, and on copies of their nodes' folders."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import clusters
from .tables import Tables
from .timing import CORES, Job, shell

CLUSTERS = 100


def run(tables: Tables) -> None:
    original = clusters.plain()
    folders = [f"fleet/{number // CLUSTERS}/{number}" for number in range(10 * CLUSTERS)]
    with ThreadPoolExecutor(CORES) as pool:
        # So that no two clusters have a certificate in common.
        list(pool.map(shell, (f"pki renew {original} --only ca --all -o {folder}" for folder in folders)))
    fleets = {1: "fleet/0", 10: "fleet"}
    tables.at_two_sizes("`verify`", "100 clusters", lambda scale: Job(f"pki verify {fleets[scale]}"))
    tables.at_two_sizes("`inspect`", "100 clusters", lambda scale: Job(f"pki inspect {fleets[scale]}"))
    tables.at_two_sizes(
        "`verify`",
        "a cluster and copies of its 20 nodes",
        lambda scale: Job(f"pki verify {original} {copies_of_nodes(original, 20 * scale)}"),
    )
    tables.at_two_sizes("`verify`", "10 clusters and copies of 5 nodes of each", clusters_with_copies)


def clusters_with_copies(scale: int) -> Job:
    targets = []
    for number in range(10 * scale):
        cluster = f"estate{scale}/{number}"
        shell(f"pki init plain.json --dns-prefix cluster{number} --key-type p256 -o {cluster}")
        targets += [cluster, copies_of_nodes(cluster, 5)]
    return Job(f"pki verify {' '.join(targets)}")


def copies_of_nodes(cluster: str, count: int) -> str:
    """A folder with the certificate folders of three masters, and of agents for the rest."""
    folder = f"{cluster}-{count}-nodes"
    for index in range(3):
        shell(f"pki export node {cluster} --master {index} -o {folder}/master{index}")
    shell(f"pki export node {cluster} --agent -o {folder}/agent0")
    for index in range(1, count - 3):
        shutil.copytree(Path(folder, "agent0"), Path(folder, f"agent{index}"))
    return folder
