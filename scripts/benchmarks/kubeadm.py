"""`verify`, `inspect` and `renew` on trees that kubeadm made, beside kubeadm itself."""

import shutil
from pathlib import Path

from .tables import Tables, is_installed
from .timing import Job, shell

CONFIGURATION = """apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: 192.0.2.1}}
nodeRegistration: {{name: bench, criSocket: "unix:///absent.sock"}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {version}
encryptionAlgorithm: {algorithm}
certificatesDir: {directory}
"""


def run(tables: Tables) -> None:
    if not is_installed("kubeadm"):
        return
    shell(f"mkdir tree; cp {configuration('RSA-4096', Path('/etc/kubernetes/pki'))} tree/kubeadm.yaml")
    for phase in ("certs", "kubeconfig"):
        shell(within("tree", f"init phase {phase} all"))
    fresh = "rm -rf out; cp -a tree out"
    peers = {"`kubeadm certs renew all`": Job(within("out", "certs renew all"), fresh)}
    tables.beside_peers("`renew --all`, a kubeadm tree", Job("pki renew out/etc/kubernetes --all", fresh), peers, 3)
    peers = {"`kubeadm certs check-expiration`": Job(within("tree", "certs check-expiration"))}
    for command in ("verify", "inspect"):
        tables.beside_peers(f"`{command}`, a kubeadm tree", Job(f"pki {command} tree/etc/kubernetes"), peers)

    for scale in (1, 10):
        for number in range(3 * scale):
            master = shutil.copytree("tree/etc/kubernetes", f"masters{scale}/{number}")
            shell(f"pki renew {master} --all; rm -r {master}/.backup")
    tables.at_two_sizes("`verify`", "3 kubeadm masters", lambda scale: Job(f"pki verify masters{scale}"))
    tables.at_two_sizes("`inspect`", "3 kubeadm masters", lambda scale: Job(f"pki inspect masters{scale}"))


def init_job(algorithm: str) -> Job:
    file = configuration(algorithm, Path("kubeadm").resolve())
    return Job(f"kubeadm init phase certs all --config {file}", "rm -rf kubeadm")


def within(root: str, arguments: str) -> str:
    """kubeadm with a root folder of its own and no network, so that it leaves this machine's cluster alone."""
    return f"unshare --map-root-user --net kubeadm --rootfs {Path(root).resolve()} {arguments} --config /kubeadm.yaml"


def configuration(algorithm: str, directory: Path) -> Path:
    """kubeadm gets its version and address from this file, so that it looks nothing up."""
    version = shell("kubeadm version -o short").strip() if shutil.which("kubeadm") else ""
    file = Path(f"{algorithm}.yaml")
    file.write_text(CONFIGURATION.format(version=version, algorithm=algorithm, directory=directory))
    return file
