# Checks a cluster's secrets every week, and gets a kubeconfig. The app registration needs a federated credential for
# this repository, and the role Key Vault Secrets User.
name: cluster
on:
  workflow_dispatch:
  schedule:
    - cron: "17 5 * * 1"
permissions:
  contents: read
  id-token: write
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
      AZURE_CLIENT_ID: ${{ vars.AZURE_CLIENT_ID }}
      # Where your copy of pki's source is, and the commit that you have reviewed.
      PKI_REPOSITORY: ${{ vars.PKI_REPOSITORY }}
      PKI_COMMIT: ${{ vars.PKI_COMMIT }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$PKI_REPOSITORY" --rev "$PKI_COMMIT" aks-pki-cli
      - run: pki verify cluster.refs.json --expires-within 60d
      - run: pki export kubeconfig cluster.refs.json --mask -o "$RUNNER_TEMP/kubeconfig"
      - run: kubectl --kubeconfig "$RUNNER_TEMP/kubeconfig" get nodes
