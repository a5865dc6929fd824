"""Microsoft's asynchronous Key Vault clients, pointed at the tests' stand-in through HTTPS_PROXY.

Usage: vault_sdk.py ROOT get NAME...  |  vault_sdk.py ROOT set NAME  |  vault_sdk.py ROOT sign NAME ALGORITHM IN OUT
"""

import asyncio
import hashlib
import json
import os
import sys
from pathlib import Path

from azure.core.exceptions import ResourceNotFoundError
from azure.identity.aio import ClientSecretCredential
from azure.keyvault.keys.aio import KeyClient
from azure.keyvault.keys.crypto import SignatureAlgorithm
from azure.keyvault.secrets import ApiVersion
from azure.keyvault.secrets.aio import SecretClient
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

VAULT = "https://kv1.vault.local.hub.test"


async def read(client: SecretClient, name: str) -> str | None:
    """The value of a secret, or the code of the error if there is none."""
    try:
        return (await client.get_secret(name)).value
    except ResourceNotFoundError as error:
        return error.error.code if error.error else None


async def sign(client: KeyClient, name: str, algorithm: str, message: str, output: str) -> None:
    """Has the vault sign a file, and writes the signature as OpenSSL reads it."""
    key = await client.get_key(name)
    signer = client.get_cryptography_client(name, key_version=key.properties.version)
    digest = hashlib.new(f"sha{algorithm[2:]}", Path(message).read_bytes()).digest()
    signature = (await signer.sign(SignatureAlgorithm(algorithm), digest)).signature
    if algorithm.startswith("ES"):
        half = len(signature) // 2
        signature = encode_dss_signature(
            int.from_bytes(signature[:half], "big"), int.from_bytes(signature[half:], "big")
        )
    Path(output).write_bytes(signature)


async def main(root: str, verb: str, *names: str) -> None:
    credential = ClientSecretCredential(
        os.environ["AZURE_TENANT_ID"],
        os.environ["AZURE_CLIENT_ID"],
        os.environ["AZURE_CLIENT_SECRET"],
        authority="login.hub.test",
        connection_verify=root,
    )
    # On Azure Stack Hub the token's audience is on another domain than the vault.
    client = SecretClient(
        VAULT,
        credential,
        api_version=ApiVersion.V7_1,
        verify_challenge_resource=False,
        connection_verify=root,
    )
    keys = KeyClient(VAULT, credential, api_version="7.1", verify_challenge_resource=False, connection_verify=root)
    async with credential, client, keys:
        if verb == "sign":
            await sign(keys, *names)
        elif verb == "set":
            await client.set_secret(names[0], "set by the SDK\n")
        else:
            values = await asyncio.gather(*(read(client, name) for name in names))
            json.dump(dict(zip(names, values, strict=True)), sys.stdout)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
