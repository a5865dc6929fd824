"""What the tests of scripts/release-test share."""

import hashlib
import os
import platform
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading
import tomllib
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]["version"]
BUILT = REPOSITORY / "target" / os.environ.get("PKI_RELEASE_PROFILE", "dist")
PROGRAM = "pki.exe" if sys.platform == "win32" else "pki"

# This machine's names, first in an archive's file name and then in a wheel's.
SYSTEM = {"linux": ("linux", "manylinux"), "darwin": ("darwin", "macosx"), "win32": ("windows", "win")}[sys.platform]
MACHINE = platform.machine().lower()
PROCESSOR = ({"amd64": "x86_64", "arm64": "aarch64"}.get(MACHINE, MACHINE), MACHINE)


class ReleaseTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.archive = self.built(f"pki-{VERSION}-{PROCESSOR[0]}-*-{SYSTEM[0]}*")
        self.wheel = self.built(f"aks_pki-{VERSION}-py3-none-{SYSTEM[1]}*_{PROCESSOR[1]}.whl")

    def built(self, pattern: str) -> Path:
        found = [path for path in BUILT.glob(pattern) if path.suffix != ".sha256"]
        self.assertEqual(len(found), 1, f"scripts/release should have made one {pattern} in {BUILT}")
        return found[0]

    def unpack(self) -> Path:
        """Returns the path of the archive's program."""
        shutil.unpack_archive(self.archive, self.folder / "unpacked")
        return next((self.folder / "unpacked").rglob(PROGRAM))

    def command(self, *words: str | Path, env: dict[str, str] | None = None, status: int = 0) -> str:
        """Runs a command in the test's folder, checks its exit status, and returns all that it printed."""
        done = subprocess.run(
            words, cwd=self.folder, env=env, check=False, capture_output=True, encoding="utf-8", timeout=300
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def serve(self, server: socketserver.BaseServer) -> None:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)


def checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
