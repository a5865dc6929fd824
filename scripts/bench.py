"""Times pki beside its peers, and beside the floor of the work that cannot be avoided.

Usage: bench.py RELEASE_DIR [init] [renew] [verify] [fleet] [secrets] [floors] [vault]

Each figure is the mean wall time of whole processes. The two sides of a ratio take turns, so that both see the same
machine. Peers come from PATH, and Microsoft's SDK from this interpreter. Linux only.
"""

import importlib.metadata
import importlib.util
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

RUNS = int(os.environ.get("RUNS", "30"))
CORES = len(os.sched_getaffinity(0))
LATENCY = 0.05
VAULT = "/subscriptions/s/resourceGroups/r/providers/Microsoft.KeyVault/vaults/kv1"
SDK = Path(__file__).resolve().with_name("vault_sdk.py")
MODEL = {
    "apiVersion": "vlabs",
    "location": "westus2",
    "properties": {
        "masterProfile": {"count": 3, "dnsPrefix": "bench", "vmSize": "Standard_D2_v3"},
        "agentPoolProfiles": [{"name": "pool", "count": 2, "vmSize": "Standard_D2_v3"}],
        "linuxProfile": {"adminUsername": "azureuser", "ssh": {"publicKeys": [{"keyData": "ssh-rsa AAAA"}]}},
    },
}
TLS_FILES = {"ca.crt": "ca.crt", "tls.crt": "apiserver.crt", "tls.key": "apiserver.key"}
KUBEADM = """apiVersion: kubeadm.k8s.io/v1beta4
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
            sys.exit(f"{self.command[:200]}\n{result.stderr.decode()}")
        return seconds

    def memory(self) -> str:
        """A child of this interpreter would be charged with the interpreter's own size, so GNU time starts it."""
        if not shutil.which("time"):
            return "memory needs GNU time"
        self.get_ready()
        timed = ["time", "-o", "peak", "-f", "%M %P", *shlex.split(self.command)]
        subprocess.run(timed, check=True, capture_output=True)
        kilobytes, cpu = Path("peak").read_text().split()
        return f"{int(kilobytes) / 1024:.0f} MB, {cpu} CPU"

    def get_ready(self) -> None:
        if self.prepare:
            shell(f"{self.prepare}; sync -f .")


def shell(line: str) -> str:
    result = subprocess.run(["bash", "-ec", line], check=False, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{line}\n{result.stderr}")
    return result.stdout


def spread(samples: list[float]) -> str:
    error = statistics.stdev(samples) / len(samples) ** 0.5
    return f"{statistics.mean(samples) * 1000:.1f} ± {error * 1000:.1f} ms"


def compare(title: str, ours: Job, peers: dict[str, Job], runs: int = RUNS) -> float:
    present = {name: job for name, job in peers.items() if shutil.which(shlex.split(job.command)[0])}
    rounds = [[job.seconds() for job in (ours, *present.values())] for _ in range(runs)]
    own, *others = ([times[side] for times in rounds] for side in range(1 + len(present)))
    print(f"{title}: {spread(own)}, {ours.memory()}", flush=True)
    for (name, job), samples in zip(present.items(), others, strict=True):
        ratio = statistics.mean(samples) / statistics.mean(own)
        print(f"    {name}: {spread(samples)}, {job.memory()}; pki is {ratio:.2f}x as fast", flush=True)
    for name in peers.keys() - present.keys():
        print(f"    {name}: skipped, as it is not on PATH")
    return statistics.mean(own)


def kubeadm_config(algorithm: str, directory: Path) -> Path:
    """kubeadm gets its version and address from this file, so that it looks nothing up."""
    version = shell("kubeadm version -o short").strip() if shutil.which("kubeadm") else ""
    file = Path(f"{algorithm}.yaml")
    file.write_text(KUBEADM.format(version=version, algorithm=algorithm, directory=directory))
    return file


def kubeadm_init(algorithm: str) -> Job:
    config = kubeadm_config(algorithm, Path("kubeadm").resolve())
    return Job(f"kubeadm init phase certs all --config {config}", "rm -rf kubeadm")


def init() -> None:
    peers = {
        "aks-engine generate": Job("aks-engine generate -m model.json -o out", "rm -rf out"),
        "kubeadm, 11 keys": kubeadm_init("RSA-4096"),
    }
    compare("init, RSA-4096, 9 keys", Job("pki init model.json -o out", "rm -rf out"), peers)
    peers = {"kubeadm, 11 keys": kubeadm_init("ECDSA-P256")}
    compare("init, P-256", Job("pki init model.json -o out --key-type p256", "rm -rf out"), peers, 5 * RUNS)


def renew() -> None:
    compare("renew --all, RSA-4096", Job("pki renew out --all", "rm -rf out; cp -a cluster out"), {})
    if not shutil.which("kubeadm"):
        print("renew of a kubeadm tree: skipped, as kubeadm is not on PATH")
        return
    # With a root folder of its own, so that it leaves this machine's /etc/kubernetes alone.
    isolated = "unshare --map-root-user --net kubeadm --rootfs {} {} --config /kubeadm.yaml"
    shell(f"mkdir tree; cp {kubeadm_config('RSA-4096', Path('/etc/kubernetes/pki'))} tree/kubeadm.yaml")
    for phase in ("certs", "kubeconfig"):
        shell(isolated.format(Path("tree").resolve(), f"init phase {phase} all"))
    fresh = "rm -rf out; cp -a tree out"
    peer = Job(isolated.format(Path("out").resolve(), "certs renew all"), fresh)
    ours = Job("pki renew out/etc/kubernetes --all", fresh)
    compare("renew --all, a kubeadm tree of RSA-4096", ours, {"kubeadm certs renew all": peer})


def secrets() -> None:
    data = {name: b64encode(Path("cluster", file).read_bytes()).decode() for name, file in TLS_FILES.items()}
    values = "".join(f"    {name}: {value}\n" for name, value in data.items())
    item = f"- apiVersion: v1\n  kind: Secret\n  type: kubernetes.io/tls\n  data:\n{values}  metadata:\n"
    for megabytes in (8, 256):
        count = megabytes * 10**6 // len(item)
        items = "".join(f"{item}    name: s{number}\n    namespace: n{number % 100}\n" for number in range(count))
        Path("secrets.yaml").write_text(f"apiVersion: v1\nitems:\n{items}kind: List\n")
        compare(f"inspect, {count} TLS Secrets in {megabytes} MB", Job("pki inspect secrets.yaml"), {}, 3)


def verify() -> None:
    if not shutil.which("openssl"):
        print("verify: skipped, as openssl is not on PATH")
        return
    shell(
        "pki issue ca root -o .; pki issue ca inter --ca-cert root.crt --ca-key root.key -o .;"
        "openssl req -new -key cluster/client.key -subj /CN=leaf -out leaf.csr"
    )
    sign = "pki issue server n{}.test --csr leaf.csr --ca-cert inter.crt --ca-key inter.key -o leaves/{}"
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda number: shell(sign.format(number, number % CORES)), range(2000)))
    leaves = sorted(Path("leaves").glob("*/*.crt"))
    for leaf in leaves:
        leaf.write_text(leaf.read_text().replace(Path("inter.crt").read_text().split("\n-----BEGIN")[0], ""))
    for title, files, runs in (("2,000 RSA-4096 leaves", leaves, RUNS), ("one chain", leaves[:1], 10 * RUNS)):
        names = " ".join(map(str, files))
        ours = Job(f"pki verify --root root.crt --intermediate inter.crt {names}")
        peer = Job(f"openssl verify -trusted root.crt -untrusted inter.crt {names}")
        compare(f"verify, {title}", ours, {"openssl verify": peer}, runs)


def fleet() -> None:
    for size in (100, 1000):
        for number in range(size):
            shutil.copytree("cluster", f"fleet{size}/{number}")
            # So that no two clusters have a certificate in common.
            shell(f"pki renew fleet{size}/{number} --only ca --all; rm -r fleet{size}/{number}/.backup")
        for command in ("verify", "inspect"):
            compare(f"{command}, {size} RSA-4096 clusters", Job(f"pki {command} fleet{size}"), {}, max(2, RUNS // 6))


def durable_write_seconds(count: int) -> float:
    """The least for durable files: write them, sync them all at once, rename one, and sync the folder."""
    samples = []
    with ThreadPoolExecutor(12) as pool:
        for _ in range(RUNS):
            shell("rm -rf floor; mkdir floor; sync -f .")
            start = time.perf_counter()
            files = [os.open(f"floor/{number}", os.O_CREAT | os.O_WRONLY) for number in range(count)]
            for file in files:
                os.write(file, bytes(3000))
            list(pool.map(os.fsync, files))
            os.rename("floor/0", "floor/done")
            files.append(os.open("floor", os.O_RDONLY))
            os.fsync(files[-1])
            samples.append(time.perf_counter() - start)
            for file in files:
                os.close(file)
    return statistics.mean(samples)


def against_floor(title: str, job: Job, floor: float) -> None:
    floor += statistics.mean(Job("pki --version").seconds() for _ in range(RUNS))
    mean = compare(title, job, {})
    print(f"    floor: {floor * 1000:.1f} ms; pki takes {mean / floor:.2f}x that", flush=True)


def floors() -> None:
    if not shutil.which("openssl"):
        print("floors: skipped, as openssl is not on PATH")
        return
    speed = next(line for line in shell("openssl speed -mr -seconds 1 rsa4096").splitlines() if line.startswith("+F2"))
    signature = 1 / float(speed.split(":")[3])
    shell("pki issue ca next -o .")
    fresh = "rm -rf out .backup"
    renewal = Job("pki renew out --all", f"{fresh}; cp -a cluster out")
    against_floor("renew --all", renewal, 8 * signature / CORES + durable_write_seconds(20))
    # With a given CA, so that the luck of one prime search does not drown the rest.
    rotation = Job("pki rotate-ca cluster -o out --ca-cert next.crt --ca-key next.key", fresh)
    against_floor("rotate-ca --ca-cert", rotation, 9 * signature / CORES + durable_write_seconds(66))
    for name in ("arm-parameters", "certificate-profile", "kubeconfig", "secrets", "env"):
        against_floor(f"export {name}", Job(f"pki export {name} cluster -o out", fresh), durable_write_seconds(1))
    against_floor("export node", Job("pki export node cluster --master 0 -o out", fresh), durable_write_seconds(12))
    against_floor("redact", Job("pki redact cluster/apimodel.json -o out", fresh), durable_write_seconds(1))
    compare("rotate-ca, with a new RSA-4096 CA", Job("pki rotate-ca cluster -o out", fresh), {})


def vault() -> None:
    shell(
        "pki issue ca root --key-type p256 -o tls; pki issue server hub.test --key-type p256 -o tls"
        " --san '*.hub.test,*.local.hub.test,*.vault.local.hub.test' --ca-cert tls/root.crt --ca-key tls/root.key"
    )
    command = ["stand_in", "tls/hub.test.crt", "tls/hub.test.key", str(int(LATENCY * 1000))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{server.stdout.readline().strip()}"
        os.environ.update(AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="client")
        os.environ.update(AZURE_CLIENT_SECRET="planted~client secret&=")
        cloud = "--cloud https://portal.local.hub.test/ --cloud-root tls/root.crt"
        report = shell(f"pki push cluster --vault {VAULT} -o refs.json {cloud} --format json")
        names = " ".join(item["secret"] for item in json.loads(report)["items"])
        python = sys.executable if has_sdk() else "python-with-the-azure-sdk"
        peer = Job(f"{python} {SDK} tls/root.crt get {names}")
        compare("fetch, 18 secrets", Job(f"pki fetch refs.json -o out {cloud}", "rm -rf out"), {"Python SDK": peer})
        # Another prefix each time, so that all 18 secrets are new.
        other = 'sed "/dnsPrefix/s/bench/b$RANDOM$RANDOM/" cluster/apimodel.json >other.json; pki renew other.json'
        push = Job(f"pki push other.json --vault {VAULT} -o out {cloud}", f"rm -rf out .backup; {other}")
        # Metadata, token, the present values, the writes and the read-back: each needs the one before.
        against_floor("push, 18 secrets", push, 5 * LATENCY + durable_write_seconds(1))
        del os.environ["HTTPS_PROXY"]


def has_sdk() -> bool:
    try:
        return all(map(importlib.util.find_spec, ("aiohttp", "azure.identity", "azure.keyvault.secrets")))
    except ModuleNotFoundError:
        return False


def describe_machine() -> None:
    print(f"{CORES} cores,{shell('grep -m1 name /proc/cpuinfo | cut -d: -f2').rstrip()}")
    for command in ("aks-engine version", "kubeadm version -o short", "openssl version"):
        if shutil.which(command.split()[0]):
            print(f"{command}: {' '.join(shell(command).split())}")
    if has_sdk():
        print(f"azure-keyvault-secrets: {importlib.metadata.version('azure-keyvault-secrets')}")


def main(release: str, *chosen: str) -> None:
    benchmarks: list[Callable[[], None]] = [init, renew, verify, fleet, secrets, floors, vault]
    known = {each.__name__: each for each in benchmarks}
    binaries = Path(release).resolve()
    os.environ["PATH"] = os.pathsep.join([str(binaries), str(binaries / "examples"), os.environ["PATH"]])
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        os.environ.pop(name, None)
    # Beside the binaries, because the system's temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=binaries) as work:
        os.chdir(work)
        describe_machine()
        Path("model.json").write_text(json.dumps(MODEL))
        shell("pki init model.json -o cluster")
        for name in chosen or known:
            known[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
