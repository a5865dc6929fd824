# shellcheck shell=bash
# Finding or installing the programs that tests and linters need. Everything goes under target/tools.

# The real path, since cargo builds everything again when the sysroot in it has another.
mkdir -p target/tools
tools=$(cd target/tools && pwd -P)

# Python's installer for Windows gives no `python3`.
case $OSTYPE in msys | cygwin) python=python ;; *) python=python3 ;; esac

has_all() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || return 1
    done
}

# conda_install NAME PACKAGE...: installs from conda-forge once, and puts the result first on PATH.
conda_install() {
    local prefix=$tools/$1 installer
    shift
    if [[ ! -e $prefix/.complete ]]; then
        installer=$(command -v micromamba || command -v conda) || return 1
        echo "Installing $* into $prefix" >&2
        rm -rf "$prefix"
        "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return 1
        touch "$prefix/.complete"
    fi
    PATH=$prefix/bin:$PATH
}

# conda_tools NAME "PROGRAM..." PACKAGE...: the same, unless the programs are on PATH already.
conda_tools() {
    local name=$1 programs
    read -ra programs <<<"$2"
    shift 2
    has_all "${programs[@]}" || conda_install "$name" "$@"
}

# python_tools PACKAGE...: sets PKI_TEST_PYTHON to an interpreter that has them.
python_tools() {
    export PKI_TEST_PYTHON=${PKI_TEST_PYTHON:-$tools/python/bin/python}
    if [[ $PKI_TEST_PYTHON == "$tools"/* ]]; then
        [[ -x $PKI_TEST_PYTHON ]] || "$python" -m venv "$tools/python" || return 1
        "$PKI_TEST_PYTHON" -m pip install --quiet --disable-pip-version-check "$@" >&2
    fi
}

# release_tools: maturin, and Zig, which links against an old glibc.
release_tools() {
    python_tools maturin==1.17.3 ziglang==0.17.1
}

# bed_tools: installs what scripts/bed needs. It fails without root, Debian's packages, or the right to make namespaces.
bed_tools() {
    [[ $EUID == 0 ]] && has_all apt-get python3 && unshare --net --mount --pid --fork true || return 1
    conda_install kubernetes etcd kubernetes-server kubernetes-client || return 1
    export PKI_TEST_TOOLS=$tools
    has_all /usr/sbin/sshd ssh sudo ip curl pgrep && [[ -e $tools/containerd/.complete ]] && return
    echo "Installing sshd, and containerd into $tools/containerd" >&2
    (
        apt-get update -qq &&
            apt-get install -y -qq --no-install-recommends openssh-server sudo iproute2 curl procps &&
            mkdir -p "$tools/containerd" && cd "$tools/containerd" &&
            apt-get download -qq containerd runc busybox-static &&
            find . -name '*.deb' -exec dpkg -x {} . \; -delete && touch .complete
    ) >&2
}
