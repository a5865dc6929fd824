"""Microsoft's asynchronous Key Vault client, pointed at the tests' stand-in through HTTPS_PROXY.

Usage: vault_sdk.py ROOT get NAME...  |  vault_sdk.py ROOT set NAME
"""

import asyncio
import json
import os
import sys

from azure.core.exceptions import ResourceNotFoundError
from azure.identity.aio import ClientSecretCredential
from azure.keyvault.secrets import ApiVersion
from azure.keyvault.secrets.aio import SecretClient


async def read(client: SecretClient, name: str) -> str | None:
    """The value of a secret, or the code of the error if there is none."""
    try:
        return (await client.get_secret(name)).value
    except ResourceNotFoundError as error:
        return error.error.code if error.error else None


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
        "https://kv1.vault.local.hub.test",
        credential,
        api_version=ApiVersion.V7_1,
        verify_challenge_resource=False,
        connection_verify=root,
    )
    async with credential, client:
        if verb == "set":
            await client.set_secret(names[0], "set by the SDK\n")
        else:
            values = await asyncio.gather(*(read(client, name) for name in names))
            json.dump(dict(zip(names, values, strict=True)), sys.stdout)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
