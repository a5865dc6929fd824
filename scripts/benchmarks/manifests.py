"""`verify`, `inspect` and `redact` on lists such as `kubectl get -A -o yaml` prints."""

import gzip
import json
import secrets
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from textwrap import indent

from .certificates import Pair, authority, leaf
from .tables import Tables
from .timing import Job

KUBECONFIG = """apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority-data: {ca}
    server: https://{name}.test:6443
  name: {name}
contexts:
- context:
    cluster: {name}
    user: admin
  name: admin
current-context: admin
users:
- name: admin
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"""
POD = """- apiVersion: v1
  kind: Pod
  metadata:
    name: app{number}
    namespace: team{number}
  spec:
    containers:
    - name: app
      image: registry.example.com/app:1.{number}
      args:
      - --database=postgres://app:{password}@db.team{number}:5432/app
      - --log-level=info
      env:
      - name: UPSTREAM
        value: {token}
"""


def run(tables: Tables) -> None:
    root = authority("Root", "rsa2048")
    Path("root.crt").write_text(root.pem)
    verify = "verify --root root.crt"
    on_list(tables, "800 TLS Secrets", lambda scale: tls_secrets(root, 800 * scale), [verify, "inspect", "redact"])
    on_list(
        tables,
        "200 Helm releases and 20 TLS Secrets",
        lambda scale: chain(helm_releases(200 * scale), tls_secrets(root, 20 * scale)),
        ["inspect", "redact"],
    )
    on_list(tables, "20 ConfigMaps of 150 roots", lambda scale: bundles(20 * scale), ["verify", "inspect"])
    on_list(
        tables, "Cluster API's Secrets of 20 clusters", lambda scale: cluster_api(20 * scale), ["verify", "inspect"]
    )
    on_list(tables, "2,000 secrets, each also in a pod", lambda scale: passwords(1000 * scale), ["redact"])


def on_list(tables: Tables, usual_input: str, items: Callable[[int], Iterator[str]], commands: list[str]) -> None:
    for scale in (1, 10):
        Path(f"list{scale}.yaml").write_text(f"apiVersion: v1\nitems:\n{''.join(items(scale))}kind: List\n")
    megabytes = Path("list1.yaml").stat().st_size / 1e6
    for command in commands:
        tables.at_two_sizes(f"`{command.split()[0]}`", f"{usual_input}, {megabytes:.1f} MB", partial(job, command))


def job(command: str, scale: int) -> Job:
    return Job(f"pki {command} list{scale}.yaml")


def tls_secrets(root: Pair, count: int) -> Iterator[str]:
    for number in range(count):
        pair = leaf(f"web{number}.test", "rsa2048", root)
        data = {"ca.crt": root.pem, "tls.crt": pair.pem, "tls.key": pair.key_pem}
        yield secret(f"team{number % 100}", f"web{number}", "kubernetes.io/tls", data)


def helm_releases(count: int) -> Iterator[str]:
    """Helm keeps each revision as JSON, compressed and then encoded once more than other Secrets."""
    for number in range(count):
        manifest = "".join(POD.format(number=pod, password="", token=secrets.token_hex(64)) for pod in range(300))
        release = json.dumps({"name": f"app{number}", "manifest": manifest})
        data = {"release": b64encode(gzip.compress(release.encode(), compresslevel=6)).decode()}
        yield secret(f"team{number % 100}", f"sh.helm.release.v1.app{number}.v1", "helm.sh/release.v1", data)


def bundles(count: int) -> Iterator[str]:
    """trust-manager and OpenShift put one bundle into every namespace."""
    kinds = ["rsa2048", "rsa4096", "p256"]
    roots = "".join(authority(f"Root {number}", kinds[number % 3]).pem for number in range(150))
    for number in range(count):
        metadata = f"  metadata:\n    name: trust\n    namespace: team{number}\n"
        yield f"- apiVersion: v1\n  data:\n    ca-bundle.crt: |\n{indent(roots, ' ' * 6)}  kind: ConfigMap\n{metadata}"


def cluster_api(count: int) -> Iterator[str]:
    for number in range(count):
        name = f"cluster{number}"
        ca, etcd, proxy, token = (authority("kubernetes", "rsa2048") for _ in range(4))
        admin = leaf("kubernetes-admin", "rsa2048", ca, group="system:masters")
        config = KUBECONFIG.format(
            name=name, ca=encode(ca.pem), certificate=encode(admin.pem), key=encode(admin.key_pem)
        )
        contents = {
            "ca": {"tls.crt": ca.pem, "tls.key": ca.key_pem},
            "etcd": {"tls.crt": etcd.pem, "tls.key": etcd.key_pem},
            "proxy": {"tls.crt": proxy.pem, "tls.key": proxy.key_pem},
            "sa": {"tls.crt": token.public_key_pem, "tls.key": token.key_pem},
            "kubeconfig": {"value": config},
        }
        for ending, data in contents.items():
            yield secret("default", f"{name}-{ending}", "cluster.x-k8s.io/secret", data)


def passwords(count: int) -> Iterator[str]:
    for number in range(count):
        data = {"password": secrets.token_urlsafe(12), "token": secrets.token_hex(20)}
        yield secret(f"team{number}", "database", "Opaque", data)
        yield POD.format(number=number, **data)


def secret(namespace: str, name: str, kind: str, data: dict[str, str]) -> str:
    values = "".join(f"    {key}: {encode(value)}\n" for key, value in data.items())
    metadata = f"  metadata:\n    name: {name}\n    namespace: {namespace}\n"
    return f"- apiVersion: v1\n  data:\n{values}  kind: Secret\n{metadata}  type: {kind}\n"


def encode(text: str) -> str:
    return b64encode(text.encode()).decode()
