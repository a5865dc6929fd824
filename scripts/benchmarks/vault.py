"""The commands that talk to Key Vault. The vault is the tests' stand-in on loopback, which delays each answer."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from . import clusters, floors
from .tables import Tables
from .timing import Job, shell
from .writing import FRESH, USUAL, on_furnished

LATENCY_MS = 50
CLOUD = "--cloud https://portal.local.hub.test/ --cloud-root tls/root.crt"
VAULT = "--vault /subscriptions/s/resourceGroups/r/providers/Microsoft.KeyVault/vaults/kv1"
PARENT = "--parent-cert company/root.crt --parent-key https://kv1.vault.local.hub.test/keys/parent"
SDK = Path(__file__).resolve().parent.with_name("vault_sdk.py")


def run(tables: Tables) -> None:
    with stand_in():
        report = json.loads(shell(f"pki push {clusters.plain()} {VAULT} -o references.json {CLOUD} --format json"))
        names = " ".join(item["secret"] for item in report["items"])
        peers = {"Microsoft's async Python SDK": Job(f"{sys.executable} {SDK} tls/root.crt get {names}")}
        tables.beside_peers("`fetch`, 18 secrets", Job(f"pki fetch references.json -o out {CLOUD}", FRESH), peers)
        # Metadata, token, the present values, the writes and the read-back: each needs the one before.
        floor = 5 * LATENCY_MS / 1000 + floors.durable_files(1)
        tables.beside_floor("`push`, 18 secrets", push(clusters.plain()), floor)

        tables.at_two_sizes("`push`", USUAL, lambda scale: push(clusters.furnished(scale)))
        tables.at_two_sizes("`fetch`", USUAL, lambda scale: fetch(clusters.furnished(scale)))
        commands = {
            "init": "init {model} -o out --key-type p256",
            "renew --only ca": "renew copy --only ca --ca-validity 9y",
            "rotate-ca": "rotate-ca copy -o out --key-type p256",
        }
        for title, command in commands.items():
            tables.at_two_sizes(
                f"`{title} --parent-key URL`", USUAL, partial(on_furnished, f"{command} {PARENT} {CLOUD}")
            )


def push(cluster: str) -> Job:
    """The cluster gets another prefix each time, so that all of its secrets are new to the vault."""
    rename = f'sed "/dnsPrefix/s/bench/b$RANDOM$RANDOM/" {cluster}/apimodel.json >other.json; pki renew other.json'
    return Job(f"pki push other.json {VAULT} -o out {CLOUD}", f"{FRESH}; {rename}")


def fetch(cluster: str) -> Job:
    push(cluster).seconds()
    Path("out").rename("references.json")
    return Job(f"pki fetch references.json -o out {CLOUD}", FRESH)


@contextmanager
def stand_in() -> Iterator[None]:
    """Sends every request to the stand-in, which holds the company's key as `parent`."""
    clusters.parent()
    shell(
        "pki issue ca root --key-type p256 -o tls; pki issue server hub.test --key-type p256 -o tls"
        " --san '*.hub.test,*.local.hub.test,*.vault.local.hub.test' --ca-cert tls/root.crt --ca-key tls/root.key"
    )
    command = ["stand_in", "tls/hub.test.crt", "tls/hub.test.key", str(LATENCY_MS), "company/root.key"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        variables = {
            "HTTPS_PROXY": f"http://127.0.0.1:{int(server.stdout.readline())}",
            "AZURE_TENANT_ID": "tenant",
            "AZURE_CLIENT_ID": "client",
            "AZURE_CLIENT_SECRET": "planted~client secret&=",
        }
        with patch.dict(os.environ, variables):
            yield
