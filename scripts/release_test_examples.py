"""The install step of each pipeline in docs/examples, run against a server on loopback. See scripts/release-test."""

import functools
import os
import re
import sys
import textwrap
import unittest
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from release_support import BUILT, REPOSITORY, VERSION, ReleaseTest, checksum


@unittest.skipUnless(sys.platform == "linux", "the examples run on Ubuntu")
class Examples(ReleaseTest):
    def setUp(self) -> None:
        super().setUp()
        server = HTTPServer(("127.0.0.1", 0), functools.partial(QuietFiles, directory=str(BUILT)))
        self.serve(server)
        self.url = f"http://127.0.0.1:{server.server_port}/{self.archive.name}?sv=1&sig=token"

    def test_github_actions_puts_pki_on_the_path(self) -> None:
        self.install("github-actions.yml", checksum(self.archive))
        self.assert_holds_pki((self.folder / "path").read_text())

    def test_azure_pipelines_puts_pki_on_the_path(self) -> None:
        output = self.install("azure-pipelines.yml", checksum(self.archive))
        self.assert_holds_pki(output.split("##vso[task.prependpath]")[1])

    def test_nothing_is_unpacked_without_the_right_checksum(self) -> None:
        for example in ("github-actions.yml", "azure-pipelines.yml"):
            for wrong in (checksum(self.wheel), "CHECKSUM", ""):
                self.assertIn("sha256sum:", self.install(example, wrong, status=1))
                (self.folder / "pki/pki.tar.gz").unlink()
                self.assertEqual(list((self.folder / "pki").iterdir()), [])
                (self.folder / "pki").rmdir()

    def install(self, example: str, sha256: str, status: int = 0) -> str:
        pipeline = (REPOSITORY / "docs/examples" / example).read_text()
        # The install step is the first script of several lines: all that is indented as far as its first line.
        script = re.findall(r": \|\n(( +).*\n(?:\2.*\n)*)", pipeline)[0][0]
        runner = {"RUNNER_TEMP": self.folder, "AGENT_TEMPDIRECTORY": self.folder, "GITHUB_PATH": self.folder / "path"}
        env = {"PATH": os.environ["PATH"], "PKI_URL": self.url, "PKI_SHA256": sha256}
        env |= {name: str(path) for name, path in runner.items()}
        return self.command("bash", "-c", textwrap.dedent(script), env=env, status=status)

    def assert_holds_pki(self, folder: str) -> None:
        self.assertEqual(self.command(Path(folder.strip(), "pki"), "--version"), f"pki {VERSION}\n")


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass
