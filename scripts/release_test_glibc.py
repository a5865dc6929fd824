"""The Linux program works in a root folder whose only libraries are glibc 2.17's. See scripts/release-test."""

import contextlib
import os
import shutil
import socket
import socketserver
import ssl
import struct
import sys
import unittest
from pathlib import Path

from release_support import ReleaseTest

NAME = "portal.hub.test"
DEBIAN_ROOTS = "etc/ssl/certs/ca-certificates.crt"
RHEL_ROOTS = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"


@unittest.skipUnless(sys.platform == "linux", "it is about Linux")
class OldGlibc(ReleaseTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copy(self.unpack(), self.folder / "pki")
        shutil.copytree(os.environ["PKI_TEST_OLD_GLIBC"], self.folder / "lib64", symlinks=True)
        # On Arm, the loader is in /lib.
        (self.folder / "lib").symlink_to("lib64")
        self.write("etc/nsswitch.conf", "hosts: files dns\n")
        self.write("etc/resolv.conf", "nameserver 127.0.0.1\n")

    def test_the_library_is_glibc_2_17(self) -> None:
        self.assertIn("release version 2.17,", self.inside("/lib64/libc.so.6"))

    def test_it_issues_and_checks_a_cluster(self) -> None:
        self.assertIn("RSA-4096", self.inside("/pki init --dns-prefix demo --masters 1"))
        self.assertIn("ok: 7 certificates", self.inside("/pki verify _pki/demo"))

    def test_it_finds_a_name_in_the_hosts_file(self) -> None:
        verify = f"/pki verify --root ca/hub.crt {self.start_endpoint()}"
        self.inside(verify, status=2)
        self.write("etc/hosts", f"127.0.0.1 {NAME}\n")
        self.assertIn("ok: ", self.inside(verify))

    def test_it_finds_a_name_in_dns(self) -> None:
        verify = f"/pki verify --root ca/hub.crt {self.start_endpoint()}"
        self.inside(verify, status=2)
        self.serve(socketserver.UDPServer(("127.0.0.1", 53), EveryNameIsLoopback))
        self.assertIn("ok: ", self.inside(verify))

    def test_it_trusts_the_systems_roots(self) -> None:
        verify = f"/pki verify {self.start_endpoint()}"
        self.write("etc/hosts", f"127.0.0.1 {NAME}\n")
        self.inside("/pki issue ca stranger --key-type p256 -o other")
        for bundle in (DEBIAN_ROOTS, RHEL_ROOTS):
            with self.subTest(bundle):
                self.write(bundle, (self.folder / "other/stranger.crt").read_text())
                self.inside(verify, status=1)
                self.write(bundle, (self.folder / "ca/hub.crt").read_text())
                self.assertIn("ok: ", self.inside(verify))
            (self.folder / bundle).unlink()

    def start_endpoint(self) -> str:
        """Serves TLS for NAME, under the root ca/hub.crt, and returns the URL."""
        self.inside("/pki issue ca hub --key-type p256 -o ca")
        self.inside(f"/pki issue server {NAME} --ca-cert ca/hub.crt --ca-key ca/hub.key --key-type p256 -o tls")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / f"tls/{NAME}.crt", self.folder / f"tls/{NAME}.key")

        class Handshake(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                # pki hangs up once it has the certificates.
                with contextlib.suppress(OSError):
                    context.wrap_socket(self.request, server_side=True).close()

        server = socketserver.TCPServer(("127.0.0.1", 0), Handshake)
        self.serve(server)
        return f"https://{NAME}:{server.server_address[1]}"

    def inside(self, command: str, status: int = 0) -> str:
        # The environment is bare, so that no SSL_CERT_FILE or proxy of this machine counts.
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        return self.command("chroot", self.folder, *command.split(), env=env, status=status)

    def write(self, name: str, text: str) -> None:
        path = Path(self.folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class EveryNameIsLoopback(socketserver.BaseRequestHandler):
    """A DNS server (RFC 1035) that has an A record for every name, and no other record."""

    def handle(self) -> None:
        query, connection = self.request
        query_id, question = query[:2], query[12:]
        type_a_class_internet = struct.pack("!HH", 1, 1)
        answers = []
        if question.endswith(type_a_class_internet):
            same_name, lifetime_and_length = b"\xc0\x0c", struct.pack("!IH", 60, 4)
            answers.append(same_name + type_a_class_internet + lifetime_and_length + socket.inet_aton("127.0.0.1"))
        recursive_response = 0x8180
        header = query_id + struct.pack("!5H", recursive_response, 1, len(answers), 0, 0)
        connection.sendto(header + question + b"".join(answers), self.client_address)
