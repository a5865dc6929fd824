"""Makes the archive from the wheel's binary, and puts both in a folder with their checksums. See scripts/release."""

import hashlib
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path


def main(target: str, wheel: Path, extras: Path, output: Path) -> None:
    version = wheel.name.split("-")[1]
    name = f"pki-{version}-{target}"
    output.mkdir(parents=True, exist_ok=True)
    if "windows" in target:
        add_binary(wheel, extras / "pki.exe")
        # No folder inside, since Windows unpacks a zip file into a new one.
        archive = Path(shutil.make_archive(str(output / name), "zip", extras))
    else:
        add_binary(wheel, extras / "pki")
        archive = output / f"{name}.tar.gz"
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(extras, name, filter=owned_by_root)
    for file in (Path(shutil.copy(wheel, output)), archive):
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()
        # Bytes, so that Windows adds no carriage return for `sha256sum --check` to stumble on.
        Path(f"{file}.sha256").write_bytes(f"{checksum}  {file.name}\n".encode())
        print(file)


def add_binary(wheel: Path, destination: Path) -> None:
    with zipfile.ZipFile(wheel) as contents:
        (member,) = (name for name in contents.namelist() if name.endswith(f".data/scripts/{destination.name}"))
        destination.write_bytes(contents.read(member))
    destination.chmod(0o755)


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """When root unpacks an archive, tar keeps its owners and modes. The builder's user must not own the program."""
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
