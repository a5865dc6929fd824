"""`verify` on certificate files, beside `openssl verify`."""

import os
from pathlib import Path

from .certificates import Pair, authority, leaf, revocation_list
from .tables import Tables
from .timing import Job, shell

LEAVES = 2000
REVOKED = 20_000


def run(tables: Tables) -> None:
    rsa, _ = hierarchy("rsa4096", LEAVES)
    beside_openssl(tables, "`verify --root`, 2,000 RSA-4096 leaves", "rsa4096", rsa)
    beside_openssl(tables, "`verify --root`, one chain", "rsa4096", rsa[:1])
    p256, issuer = hierarchy("p256", 10 * LEAVES)
    beside_openssl(tables, "`verify --root`, 2,000 P-256 leaves", "p256", p256[:LEAVES])
    for scale in (1, 10):
        Path(f"{scale}.crl").write_bytes(revocation_list(issuer, scale * REVOKED))
    beside_openssl(tables, "`verify --crl`, one chain and 200,000 revoked", "p256", p256[:1], crl="10.crl")

    def on_leaves(command: str, count: int) -> Job:
        return Job(f"{command} {' '.join(p256[:count])}")

    verify = "pki verify --root p256/root.crt --intermediate p256/issuer.crt"
    tables.at_two_sizes("`verify --root`", "2,000 P-256 leaves", lambda scale: on_leaves(verify, scale * LEAVES))
    tables.at_two_sizes("`inspect`", "2,000 P-256 leaves", lambda scale: on_leaves("pki inspect", scale * LEAVES))
    tables.at_two_sizes(
        "`verify --crl`",
        "200 leaves and 20,000 revoked",
        lambda scale: on_leaves(f"{verify} --crl {scale}.crl", scale * 200),
    )


def hierarchy(kind: str, count: int) -> tuple[list[str], Pair]:
    """Writes a root, an intermediate and its leaves. Gives the leaves' files and the intermediate."""
    root = authority("Root", kind)
    issuer = authority("Issuer", kind, root)
    Path(kind).mkdir()
    Path(kind, "root.crt").write_text(root.pem)
    Path(kind, "issuer.crt").write_text(issuer.pem)
    files = [f"{kind}/{number}.crt" for number in range(count)]
    for number, file in enumerate(files):
        Path(file).write_text(leaf(f"n{number}.test", kind, issuer).pem)
    return files, issuer


def beside_openssl(tables: Tables, title: str, folder: str, leaves: list[str], crl: str = "") -> None:
    ours = f"pki verify --root {folder}/root.crt --intermediate {folder}/issuer.crt"
    theirs = f"verify -trusted {folder}/root.crt -untrusted {folder}/issuer.crt"
    if crl:
        ours += f" --crl {crl}"
        theirs += f" -crl_check -CRLfile {crl}"
    files = " ".join(leaves)
    peers = {f"`openssl verify` {version}": Job(f"{path} {theirs} {files}") for version, path in openssls().items()}
    tables.beside_peers(title, Job(f"{ours} {files}"), peers)


def openssls() -> dict[str, Path]:
    """Every `openssl` on PATH by its version, since the newest is not always the fastest."""
    found = [Path(folder, "openssl") for folder in os.get_exec_path()]
    return {shell(f"{path} version").split()[1]: path for path in found if path.exists()}
