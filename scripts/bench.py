"""Times pki beside its peers, at two sizes of input, and beside the work that it cannot avoid. Linux only.

scripts/bench builds or installs what this needs. Rows go to standard error as they are measured, and the tables to
standard output at the end.
"""

import argparse
import importlib.metadata
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks import chains, cluster, fleet, kubeadm, manifests, vault, writing
from benchmarks.tables import Tables
from benchmarks.timing import CORES, shell

USUAL = {
    "writing": writing.run,
    "kubeadm": kubeadm.run,
    "chains": chains.run,
    "fleet": fleet.run,
    "manifests": manifests.run,
    "vault": vault.run,
}
ONLY_BY_NAME = {"init": writing.rsa_init, "cluster": cluster.run}


def main() -> None:
    known = USUAL | ONLY_BY_NAME
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the pki to time")
    parser.add_argument("stand_in", type=Path, help="the build of cli/examples/stand_in.rs")
    parser.add_argument("names", nargs="*", help=f"some of: {' '.join(known)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - known.keys():
        parser.error(f"there is no benchmark {unknown.pop()}; choose from: {' '.join(known)}")
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        os.environ.pop(name, None)

    tables = Tables()
    # Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=Path(__file__).resolve().parents[1] / "target") as work:
        programs = Path(work, "bin")
        programs.mkdir()
        (programs / "pki").symlink_to(arguments.binary.resolve(strict=True))
        (programs / "stand_in").symlink_to(arguments.stand_in.resolve())
        os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
        with chdir(work):
            for name in arguments.names or USUAL:
                known[name](tables)
        print(f"{machine()}\n\n{tables}")


def machine() -> str:
    lines = [f"{CORES} cores,{shell('grep -m1 name /proc/cpuinfo | cut -d: -f2').rstrip()}"]
    for command in ("pki --version", "aks-engine version", "kubeadm version -o short"):
        if shutil.which(command.split()[0]):
            lines.append(f"{command}: {' '.join(shell(command).split())}")
    lines.append(f"azure-keyvault-secrets: {importlib.metadata.version('azure-keyvault-secrets')}")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
