"""The wheel and the archive are whole, install with no compiler, and run. See scripts/release-test."""

import os
import sys
import tarfile
import unittest
import venv
import zipfile
from pathlib import Path

from release_support import PROGRAM, VERSION, ReleaseTest, checksum


class Files(ReleaseTest):
    def test_each_file_has_its_checksum_beside_it(self) -> None:
        for file in (self.wheel, self.archive):
            self.assertEqual(Path(f"{file}.sha256").read_bytes(), f"{checksum(file)}  {file.name}\n".encode())

    def test_the_archive_has_the_program_and_its_manual(self) -> None:
        pki = self.unpack()
        self.assertEqual(self.command(pki, "--version").strip(), f"pki {VERSION}")
        for name in ("README.md", "docs/install.md", "man/pki-init.1", "completions/pki.bash", "completions/_pki.ps1"):
            self.assertIn("init", (pki.parent / name).read_text(encoding="utf-8"), name)

    def test_both_carry_the_licences_of_what_is_linked(self) -> None:
        unpacked = self.unpack().parent
        with zipfile.ZipFile(self.wheel) as wheel:
            for name in ("LICENSE", "LICENSE-THIRD-PARTY"):
                in_wheel = wheel.read(f"aks_pki-{VERSION}.dist-info/licenses/{name}")
                self.assertEqual(in_wheel, (unpacked / name).read_bytes())
        text = (unpacked / "LICENSE-THIRD-PARTY").read_text(encoding="utf-8")
        for part in ("\nOpenSSL ", "\nring v", "\nThe Rust standard library", "(c) Microsoft", "UNICODE LICENSE V3"):
            self.assertTrue(part in text, part)

    @unittest.skipIf(sys.platform == "win32", "a zip file has no owners")
    def test_only_root_could_change_what_root_unpacks(self) -> None:
        with tarfile.open(self.archive) as tar:
            self.assertEqual({(member.uid, member.mode) for member in tar}, {(0, 0o644), (0, 0o755)})

    @unittest.skipUnless(sys.platform == "win32", "it is about Windows")
    def test_the_program_needs_no_visual_c_runtime(self) -> None:
        self.assertFalse(b"vcruntime140.dll" in self.unpack().read_bytes().lower())


class Wheel(ReleaseTest):
    def setUp(self) -> None:
        super().setUp()
        venv.create(self.folder / "venv", with_pip=True)
        self.programs = self.folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
        # With only this folder on PATH, there is no compiler. Windows cannot start Python without SYSTEMROOT.
        self.env = {"PATH": str(self.programs), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}

    def pip_install(self, *arguments: str | Path, status: int = 0) -> str:
        install = ("-m", "pip", "install", "--no-index", "--no-cache-dir", "--disable-pip-version-check")
        return self.command(self.programs / "python", *install, *arguments, env=self.env, status=status)

    def pki(self, *arguments: str, status: int = 0) -> str:
        return self.command(self.programs / PROGRAM, *arguments, env=self.env, status=status)

    def test_it_installs_and_then_issues_and_checks_a_cluster(self) -> None:
        self.pip_install(self.wheel)
        self.assertIn("RSA-4096", self.pki("init", "--dns-prefix", "demo", "--masters", "1", "--validity", "1y"))
        self.assertIn("ok: 7 certificates", self.pki("verify", "_pki/demo"))
        self.assertIn("expired", self.pki("verify", "_pki/demo", "--at", "2200-01-01", status=1))

    def test_pip_takes_it_only_with_the_right_hash(self) -> None:
        requirements = self.folder / "requirements.txt"
        arguments = ("--find-links", self.wheel.parent, "--require-hashes", "--requirement", requirements)
        requirements.write_text(f"aks-pki=={VERSION} --hash=sha256:{checksum(self.archive)}\n")
        self.assertIn("DO NOT MATCH THE HASHES", self.pip_install(*arguments, status=1))
        requirements.write_text(f"aks-pki=={VERSION} --hash=sha256:{checksum(self.wheel)}\n")
        self.pip_install(*arguments)
        self.assertEqual(self.pki("--version").strip(), f"pki {VERSION}")
