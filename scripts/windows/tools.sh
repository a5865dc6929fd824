# shellcheck shell=bash disable=SC2154
# Building for Windows on Linux, and running the result under Wine. It goes after scripts/tools.sh.

windows_target=x86_64-pc-windows-gnu

# windows_tools: installs MinGW, Wine and what the compiler lacks. Without root on Debian, the first two must be there.
windows_tools() {
    if ! has_all x86_64-w64-mingw32-gcc wine wineserver; then
        [[ $EUID == 0 ]] && has_all apt-get || return 1
        echo "Installing MinGW and Wine" >&2
        { apt-get update -qq && apt-get install -y -qq --no-install-recommends gcc-mingw-w64-x86-64-win32 wine wine64; } >&2 ||
            return 1
    fi
    has_windows_library || make_sysroot
}

has_windows_library() {
    [[ -d $(rustc --print target-libdir --target $windows_target) ]]
}

# make_sysroot: a sysroot from which cargo can build the standard library, for a toolchain that cannot add the target.
make_sysroot() {
    local version host library object
    version=$(rustc --version | cut -d' ' -f2)
    host=$(rustc --print host-tuple)
    sysroot=$tools/windows-sysroot-$version
    [[ ! -e $sysroot/.complete ]] || return 0
    (conda_install "rust-src-$version" "rust-src=$version") || return 1
    library=$sysroot/lib/rustlib
    rm -rf "$sysroot"
    mkdir -p "$library/$windows_target/lib"
    ln -s "$(rustc --print sysroot)/lib/rustlib/$host" "$tools/rust-src-$version/lib/rustlib/src" "$library"
    for object in rsbegin rsend; do
        RUSTC_BOOTSTRAP=1 rustc --target $windows_target --emit=obj -C panic=abort \
            -o "$library/$windows_target/lib/$object.o" "$library/src/rust/library/rtstartup/$object.rs" || return 1
    done
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec rustc --sysroot "$(dirname "$0")" "$@"\n' >"$sysroot/rustc"
    chmod +x "$sysroot/rustc"
    touch "$sysroot/.complete"
}

# windows_cargo COMMAND ARGUMENT...: cargo for Windows, into target/windows.
windows_cargo() {
    local cargo=(cargo "$1" --locked --target "$windows_target" --target-dir target/windows)
    shift
    if has_windows_library; then
        "${cargo[@]}" "$@"
    else
        RUSTC=$sysroot/rustc SYSROOT=$sysroot RUSTC_BOOTSTRAP=1 "${cargo[@]}" -Zbuild-std=std,panic_abort "$@"
    fi
}

# windows_build: builds the binary, with target/windows/bin/pki to run it, and a Wine prefix for that.
windows_build() {
    local home=$PWD/target/windows built=$PWD/target/windows/$windows_target/debug program
    windows_cargo build --package aks-pki-cli --bin pki --example wine_bridge --example wine_lock || return 1
    for program in pki pki-lock wine-cmd; do
        install -D scripts/windows/launcher "$home/bin/$program"
    done
    # Wine then maps the file in place of reading it, which halves the time to start.
    x86_64-w64-mingw32-objcopy --strip-all --file-alignment 4096 "$built/pki.exe" "$home/bin/pki.exe"
    cp "$built/examples/wine_lock.exe" "$home/bin/pki-lock.exe"
    ln -sf ../wine/drive_c/windows/system32/cmd.exe "$home/bin/wine-cmd.exe"
    # Debian's own `wine` is a script that complains of the missing 32-bit half.
    { command -v /usr/lib/wine/wine64 || command -v wine; } >"$home/loader"
    for program in az/real/az git/git ssh/ssh; do
        install -D "$built/examples/wine_bridge.exe" "$home/bridges/$program.exe"
    done
    # Like the Azure CLI's installer, which puts a batch file on PATH.
    printf '@"%%~dp0real\\az.exe" %%*\r\n' >"$home/bridges/az/az.cmd"
}

# wine_start: starts Wine's services, which would otherwise start with every command and keep its pipes open.
wine_start() {
    export WINEPREFIX=$PWD/target/windows/wine
    mkdir -p "$WINEPREFIX"
    wine_stop
    wineserver --persistent
    # Without these, Wine offers to download .NET and a browser, and adds entries to the desktop's menus.
    WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LC_ALL=C.UTF-8 \
        setarch --addr-no-randomize "$(<target/windows/loader)" cmd /c exit </dev/null &>target/windows/wine.log
    local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [[ -e $library ]] || x86_64-w64-mingw32-gcc -shared -o "$library" scripts/windows/bcryptprimitives.c -ladvapi32
}

wine_stop() {
    wineserver --kill || true
    wineserver --wait
}
