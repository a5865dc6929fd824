"""`verify --ssh` and a whole rotation on the bed, with 3 masters and first 5 and then 20 agents.

The nodes share this machine's cores with pki, and there is no load balancer to wait for.
"""

import json
import os
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from .clusters import apimodel
from .tables import PEERS, Tables
from .timing import Job, shell

BED = Path(__file__).resolve().parents[1] / "bed/bed.py"
SSH = "--ssh jump --ssh-config bed/ssh_config"
MASTERS = [f"k8s-master-12345678-{index}" for index in range(3)]
AGENTS = [f"k8s-pool1-12345678-vmss{index:06}" for index in range(20)]
FEW = 5
# Logins at once to a jump host that shares none, which sshd's default MaxStartups allows.
LOGINS = 8


def run(tables: Tables) -> None:
    tools = os.environ["PKI_TEST_TOOLS"]
    command = ["unshare", "--net", "--mount", "python3", "-B", str(BED), tools, "cluster", "bed", str(FEW)]
    with tempfile.TemporaryDirectory() as work, chdir(work):
        Path("model.json").write_text(json.dumps(apimodel()))
        shell("pki init model.json -o cluster --key-type p256")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bed:
            assert bed.stdin and bed.stdout and bed.stdout.readline(), "the bed did not start"
            outside = f"nsenter --target {bed.pid} --net"
            verify(tables, outside, MASTERS + AGENTS[:FEW])
            for agent in AGENTS[FEW:]:
                print(agent, file=bed.stdin, flush=True)
                assert bed.stdout.readline(), f"{agent} did not join"
            verify(tables, outside, MASTERS + AGENTS)
            rotate(tables, outside)


def verify(tables: Tables, outside: str, nodes: list[str]) -> None:
    Path("nodes").write_text("\n".join(nodes))
    each = f"xargs -a nodes -P {LOGINS} -I NODE ssh -F bed/ssh_config -J jump NODE true"
    Path("shared_config").write_text(
        "Host jump\n ControlMaster auto\n ControlPath ./jump\n ControlPersist 1\n" + Path("bed/ssh_config").read_text()
    )
    shared = (
        "sh -c 'ssh -F shared_config jump true; xargs -a nodes -P 0 -I NODE ssh -F shared_config -J jump NODE true'"
    )
    peers = {
        "`ssh NODE true`, 8 at a time": Job(f"{outside} {each}"),
        "the same, all at once over one login to the jump host": Job(f"{outside} {shared}", "sleep 1.5"),
    }
    tables.beside_peers(f"`verify --ssh`, {len(nodes)} nodes", Job(f"{outside} pki verify cluster {SSH}"), peers)


def rotate(tables: Tables, outside: str) -> None:
    shell("pki rotate-ca cluster -o rotation")
    seconds = Job(f"{outside} pki rollout rotation --yes {SSH}").seconds()
    shell(f"{outside} pki verify rotation {SSH}")
    tables.add(PEERS, f"`rollout` of a rotation, {len(MASTERS + AGENTS)} nodes", f"{seconds:.0f} s", "", "", "")
