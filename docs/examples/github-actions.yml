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
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install pki
        env:
          # Where you keep the archive that scripts/release made. It is a secret, since the URL may hold a token.
          PKI_URL: ${{ secrets.PKI_URL }}
          # Paste the checksum from the archive's .sha256 file. No other build will then be run.
          PKI_SHA256: CHECKSUM
        run: |
          set -euo pipefail
          mkdir "$RUNNER_TEMP/pki"
          cd "$RUNNER_TEMP/pki"
          curl --fail --silent --show-error --location --output pki.tar.gz "$PKI_URL"
          echo "$PKI_SHA256  pki.tar.gz" | sha256sum --check
          tar -xzf pki.tar.gz --strip-components 1
          echo "$PWD" >>"$GITHUB_PATH"
      - run: pki verify cluster.refs.json --expires-within 60d
      - run: pki export kubeconfig cluster.refs.json --mask -o "$RUNNER_TEMP/kubeconfig"
      - run: kubectl --kubeconfig "$RUNNER_TEMP/kubeconfig" get nodes
