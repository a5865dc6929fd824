"""The commands that make or change an aks-engine cluster's certificates."""

import json
from functools import partial
from pathlib import Path

from . import clusters, floors, kubeadm
from .tables import Tables
from .timing import Job, shell

FRESH = "rm -rf out .backup"
USUAL = "3 pools, 10 names, 5 add-ons"


def rsa_init(tables: Tables) -> None:
    """The search for primes takes a random time, so these need many slow runs."""
    Path("model.json").write_text(json.dumps(clusters.apimodel()))
    peers = {
        "`aks-engine generate`": Job("aks-engine generate -m model.json -o out", FRESH),
        "`kubeadm init phase certs all`": kubeadm.init_job("RSA-4096"),
    }
    tables.beside_peers("`init`", Job("pki init model.json -o out", FRESH), peers, fewest_runs=20)
    rotation = Job(f"pki rotate-ca {clusters.plain()} -o out", FRESH)
    tables.beside_peers("`rotate-ca`", rotation, {}, fewest_runs=40)


def run(tables: Tables) -> None:
    Path("model.json").write_text(json.dumps(clusters.apimodel()))
    init = Job("pki init model.json -o out --key-type p256", FRESH)
    tables.beside_peers(
        "`init --key-type p256`", init, {"`kubeadm init phase certs all`": kubeadm.init_job("ECDSA-P256")}
    )
    shell("pki issue ca next -o next")
    beside_floors(tables)
    at_two_sizes(tables)


def beside_floors(tables: Tables) -> None:
    cluster = clusters.plain()
    renewal = Job("pki renew out --all", f"{FRESH}; cp -a {cluster} out")
    tables.beside_floor("`renew --all`", renewal, floors.signatures(8) + floors.durable_files(20))
    # With a given CA, so that the luck of one prime search does not drown the rest.
    rotation = Job(f"pki rotate-ca {cluster} -o out --ca-cert next/next.crt --ca-key next/next.key", FRESH)
    tables.beside_floor("`rotate-ca --ca-cert`", rotation, floors.signatures(9) + floors.durable_files(66))
    tables.beside_floor(
        "`redact -o`", Job(f"pki redact {cluster}/apimodel.json -o out", FRESH), floors.durable_files(1)
    )


def at_two_sizes(tables: Tables) -> None:
    parent = clusters.parent()
    for scale in (1, 10):
        shell(f"pki renew {clusters.furnished(scale)} --only ca {parent} --ca-validity 9y -o extended{scale}")
    # New keys are P-256, for the same reason.
    commands = {
        "init --parent-cert": f"init {{model}} -o out --key-type p256 {parent}",
        "renew --all": "renew copy --all",
        "renew --only ca --parent-cert": f"renew copy --only ca {parent} --ca-validity 9y",
        "renew --ca-cert": "renew copy --ca-cert extended{scale}/ca.crt",
        "rotate-ca --parent-cert": f"rotate-ca copy -o out --key-type p256 {parent}",
        "rotate-ca --at-once": f"rotate-ca copy -o out --at-once --key-type p256 {parent}",
        "issue user": "issue user ann --from copy --allow-etcd-access --key-type p256 -o out",
        "issue server": "issue server web.test --from copy --key-type p256 -o out",
        "issue ca --request --from": "issue ca next --request --from copy -o out",
        "export node": "export node copy --master 0 -o out",
        "verify": "verify copy",
    }
    for title, command in commands.items():
        tables.at_two_sizes(f"`{title}`", USUAL, partial(on_furnished, command))
    renewal = "issue server web.test --from copy -o out"
    tables.at_two_sizes(
        "`issue --renew`",
        USUAL,
        partial(on_furnished, f"{renewal} --renew", first=f"pki {renewal} --key-type p256"),
    )


def on_furnished(command: str, scale: int, first: str = "true") -> Job:
    """A job that finds a fresh copy of the furnished cluster in `copy`."""
    arguments = command.format(model=clusters.furnished_apimodel(scale), scale=scale)
    return Job(f"pki {arguments}", f"{FRESH} copy; cp -a {clusters.furnished(scale)} copy; {first}")
