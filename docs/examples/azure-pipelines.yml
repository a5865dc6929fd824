# Checks a cluster's secrets and fetches its folder. `azure` is a service connection with workload identity federation
# and the role Key Vault Secrets User. PKI_REPOSITORY and PKI_COMMIT are pipeline variables.
trigger: none
pool:
  vmImage: ubuntu-latest
steps:
  - script: cargo install --locked --git "$PKI_REPOSITORY" --rev "$PKI_COMMIT" aks-pki-cli
    displayName: Install pki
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
