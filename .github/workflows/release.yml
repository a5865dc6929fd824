# Tests and builds pki for six platforms. The result is one artifact, `pki`, with every wheel, archive and checksum.
# It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions: {}
defaults:
  run:
    shell: bash
env:
  CARGO_INCREMENTAL: 0
  RUSTUP_TOOLCHAIN: 1.95.0
jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own kind of machine, so that what is shipped has been run.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep the repository's line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install micromamba, which fetches glibc 2.17 for a test
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - name: Build OpenSSL with Strawberry Perl, not Git Bash's
        if: runner.os == 'Windows'
        run: echo "OPENSSL_SRC_PERL=C:/Strawberry/perl/bin/perl.exe" >>"$GITHUB_ENV"
      - name: Install Rust
        run: |
          rustup set default-host "$TARGET"
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update

      - name: Run every test that needs no other program
        if: runner.os == 'Linux'
        run: cargo test --workspace --locked
      # The command-line tests assume Linux and GNU's tools.
      - name: Run the unit tests
        if: runner.os != 'Linux'
        run: cargo test --locked --lib --bins

      - run: scripts/release "$TARGET"
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: ls target/dist/"pki-${GITHUB_REF_NAME#v}-$TARGET".*
      - name: Test the wheel and the archive, also under glibc 2.17
        if: runner.os == 'Linux'
        # Ubuntu lets only root make the namespace that this test runs in.
        run: sudo env "PATH=$PATH" scripts/release-test
      - name: Test the wheel and the archive
        if: runner.os != 'Linux'
        run: scripts/release-test
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.target }}
          path: target/dist/
          if-no-files-found: error
          retention-days: 1

  collect:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "*-*-*"
          merge-multiple: true
      - name: Check and list the checksums
        run: |
          cat ./*.sha256 >SHA256SUMS
          sha256sum --check --strict SHA256SUMS
          sed 's/^/    /' SHA256SUMS >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: pki
          path: .
          if-no-files-found: error
