"""Writes the licences of all code that is linked into pki for a target. See scripts/release."""

import html
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def main(target: str, output: Path) -> None:
    users: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in licences(target):
        users[text.strip()].append(name)
    sections = [f"{'=' * 80}\n" + "\n".join(names) + f"\n\n{text}\n" for text, names in users.items()]
    output.write_text("pki contains this software, under these licences.\n\n" + "\n".join(sections), encoding="utf-8")


def licences(target: str) -> Iterator[tuple[str, str]]:
    """Yields the name of a part with one of its licence texts."""
    rust_docs = Path(run("rustc", "--print", "sysroot").strip(), "share/doc/rust")
    page = read(rust_docs / "COPYRIGHT-library.html")
    yield "The Rust standard library", re.sub(r"\n\s*\n", "\n\n", html.unescape(re.sub(r"<[^>]*>", "", page)))

    linked = linked_crates(target)
    metadata = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", target))
    for crate in metadata["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        folder = Path(crate["manifest_path"]).parent
        if crate["name"] == "openssl-src":
            # Only a build script uses this crate, but the C library in it is linked.
            yield f"OpenSSL {crate['version'].split('+')[1]}", read(folder / "openssl/LICENSE.txt")
        elif name in linked and crate["id"] not in metadata["workspace_members"]:
            files = [path for path in sorted(folder.rglob("*")) if is_licence(path)]
            for text in [read(file) for file in files] or [standard_licence(crate, rust_docs)]:
                yield f"{name} ({crate['license']})", text


def linked_crates(target: str) -> set[str]:
    options = ["--package=aks-pki-cli", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never"]
    tree = run("cargo", "tree", "--locked", "--target", target, *options)
    return {" ".join(line.split()[:2]) for line in tree.splitlines()}


def is_licence(path: Path) -> bool:
    return path.is_file() and path.suffix != ".rs" and LICENCE_FILE.match(path.name) is not None


def standard_licence(crate: dict[str, Any], rust_docs: Path) -> str:
    """Some crates, such as Microsoft's, name their licence and bring no copy of it."""
    if "MIT" not in re.split(r" OR |/", crate["license"]):
        sys.exit(f"{crate['name']} has no licence file, and no text is known for {crate['license']}")
    holders = ", ".join(crate["authors"]) or f"The authors of {crate['name']}"
    return read(rust_docs / "licenses/MIT.txt").replace("<year> <copyright holders>", holders)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
