# Checks a cluster's secrets and fetches its folder. `azure` is a service connection with workload identity federation
# and the role Key Vault Secrets User.
trigger: none
pool:
  vmImage: ubuntu-latest
steps:
  - bash: |
      set -euo pipefail
      mkdir "$AGENT_TEMPDIRECTORY/pki"
      cd "$AGENT_TEMPDIRECTORY/pki"
      curl --fail --silent --show-error --location --output pki.tar.gz "$PKI_URL"
      echo "$PKI_SHA256  pki.tar.gz" | sha256sum --check
      tar -xzf pki.tar.gz --strip-components 1
      echo "##vso[task.prependpath]$PWD"
    displayName: Install pki
    env:
      # Where you keep the archive that scripts/release made. Make this variable secret if the URL holds a token.
      PKI_URL: $(pkiUrl)
      # Paste the checksum from the archive's .sha256 file. No other build will then be run.
      PKI_SHA256: CHECKSUM
  # This task sets the AZURESUBSCRIPTION_* variables.
  - task: AzureCLI@2
    displayName: Verify and fetch
    env:
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
    inputs:
      azureSubscription: azure
      scriptType: bash
      scriptLocation: inlineScript
      inlineScript: |
        set -e
        pki verify cluster.refs.json --expires-within 60d
        pki fetch cluster.refs.json --mask -o "$AGENT_TEMPDIRECTORY/cluster"
