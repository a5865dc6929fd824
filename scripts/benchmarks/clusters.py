"""The aks-engine clusters that the benchmarks share."""

import functools
import json
import secrets
from pathlib import Path
from typing import Any

from .timing import shell


def apimodel() -> dict[str, Any]:
    return {
        "apiVersion": "vlabs",
        "location": "westus2",
        "properties": {
            "masterProfile": {"count": 3, "dnsPrefix": "bench", "vmSize": "Standard_D2_v3"},
            "agentPoolProfiles": [{"name": "pool", "count": 2, "vmSize": "Standard_D2_v3"}],
            "linuxProfile": {"adminUsername": "azureuser", "ssh": {"publicKeys": [{"keyData": "ssh-rsa AAAA"}]}},
        },
    }


@functools.cache
def plain() -> str:
    """The folder of a cluster with three masters and RSA-4096 keys."""
    Path("plain.json").write_text(json.dumps(apimodel()))
    shell("pki init plain.json -o plain")
    return "plain"


@functools.cache
def furnished_apimodel(scale: int) -> str:
    """The file of an apimodel with `scale` times 3 pools, 10 more names and 5 add-ons that have a secret."""
    model = apimodel()
    properties = model["properties"]
    pool = properties["agentPoolProfiles"][0]
    properties["agentPoolProfiles"] = [{**pool, "name": f"pool{number}"} for number in range(3 * scale)]
    properties["masterProfile"]["subjectAltNames"] = [f"api{number}.example.com" for number in range(10 * scale)]
    addons = [{"name": f"addon{number}", "config": {"clientKey": secrets.token_hex()}} for number in range(5 * scale)]
    properties["orchestratorProfile"] = {"kubernetesConfig": {"enableDataEncryptionAtRest": True, "addons": addons}}
    file = f"furnished{scale}.json"
    Path(file).write_text(json.dumps(model))
    return file


@functools.cache
def furnished(scale: int) -> str:
    """The folder of that cluster, with RSA-4096 keys and an intermediate CA under `parent()`."""
    folder = f"furnished{scale}"
    shell(f"pki init {furnished_apimodel(scale)} -o {folder} {parent()} --ca-validity 5y --validity 1y")
    return folder


@functools.cache
def parent() -> str:
    """The options that name a company's RSA-4096 CA, which lies in the folder `company`."""
    shell("pki issue ca root -o company")
    return "--parent-cert company/root.crt --parent-key company/root.key"
