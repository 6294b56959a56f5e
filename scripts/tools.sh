# Sourced by scripts/test and scripts/bench: finds or installs their tools, outside the checkout.

cache="${DOWNPOUR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/downpour}"
[[ $cache == /* ]] || cache="$PWD/$cache"
export PYTHONPYCACHEPREFIX="$cache/pycache" RUFF_CACHE_DIR="$cache/ruff" MYPY_CACHE_DIR="$cache/mypy"

step() { printf '\n==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 2
}

has() { command -v "$1" >/dev/null; }

# The scripts work from the repository's root, so paths that the caller gave are fixed first.
make_absolute() {
    local name
    for name in "$@"; do
        [[ -z ${!name:-} || ${!name} == /* ]] || export "$name=$PWD/${!name}"
    done
}

need_rust() {
    has cargo || fail "Rust is missing; install it from https://rustup.rs"
    has cc || fail "a C compiler is missing: 'apt install build-essential' or 'xcode-select --install'"
}

# Does nothing unless root on a system with apt.
install_from_debian() {
    [[ $EUID == 0 ]] && has apt-get || return 0
    step "Installing $*"
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$@"; } >&2
}

# provide PROBE CONDA_PACKAGE DEBIAN_PACKAGE...: makes the function PROBE succeed, by installing
# from conda-forge into the cache or, as root, from Debian. Fails if neither can be done.
provide() {
    local probe="$1" conda="$2" prefix="$cache/conda-${2//[^a-z0-9]/-}"
    shift 2
    "$probe" && return
    if [[ ! -e $prefix/complete ]] && has micromamba; then
        step "Installing $conda into $prefix"
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$conda" >&2 &&
            touch "$prefix/complete"
    fi
    if [[ -e $prefix/complete ]]; then
        PATH="$prefix/bin:$PATH"
    else
        install_from_debian "$@"
    fi
    hash -r
    "$probe"
}

# Sets $base_python.
has_python() {
    local probe='import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
    for base_python in python3 python3.13 python3.12 python3.11; do
        "$base_python" -c "$probe" 2>/dev/null && return
    done
    false
}

has_node() { has npm && node -e 'process.exit(+(parseInt(process.versions.node) < 18))' 2>/dev/null; }

has_java() { java --version 2>/dev/null | grep -qE '^[a-z]+ (1[7-9]|2[0-9])'; }

has_chromium() { "${DOWNPOUR_CHROMIUM:-chromium}" --version >/dev/null 2>&1; }

has_cargo_deny() { has cargo-deny; }

need_cargo_deny() {
    provide has_cargo_deny cargo-deny=0.19 cargo-deny ||
        fail "cargo-deny is missing: 'cargo install --locked cargo-deny' or 'brew install cargo-deny'"
}

need_python() {
    provide has_python python=3.11 python3-venv ||
        fail "Python 3.11 or newer, with venv, is missing: 'apt install python3-venv' or" \
            "'brew install python'. 'scripts/test rust' needs no Python"
}

need_node() {
    provide has_node nodejs nodejs npm ||
        fail "Node.js 18 or newer, with npm, is missing: 'apt install nodejs npm' or" \
            "'brew install node'. The tests need it for jsforce and Azurite"
}

need_java() {
    provide has_java openjdk=21 default-jre-headless ||
        fail "Java 17 or newer is missing: 'apt install default-jre-headless' or" \
            "'brew install openjdk'. Only 'scripts/test spark' needs it"
}

need_chromium() {
    has_chromium && return
    [[ -z ${DOWNPOUR_CHROMIUM:-} ]] ||
        fail "DOWNPOUR_CHROMIUM is $DOWNPOUR_CHROMIUM, which does not run; correct it, or unset it"
    install_from_debian chromium || true
    has_chromium ||
        fail "Chromium is missing: 'apt install chromium', or set DOWNPOUR_CHROMIUM to the path of" \
            "a Chromium or Chrome. The console's tests need it"
}

fingerprint() { cksum | cut -d ' ' -f 1; }

# Prints the Python of a venv that has these requirements. Each set of pins has its own folder, so
# checkouts do not disturb each other.
venv_for() {
    local venv
    venv="$cache/python-$("$base_python" -VV | cat - "$1" | fingerprint)"
    if [[ ! -e $venv/complete || ! -x $venv/bin/python ]]; then
        step "Installing $1 into $venv"
        "$base_python" -m venv --clear "$venv" >&2 &&
            "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$1" >&2 &&
            touch "$venv/complete" || return
    fi
    echo "$venv/bin/python"
}

# Sets $python.
install_python_tools() { python="$(venv_for tests/requirements.txt)"; }

# Sets NODE_PATH.
install_jsforce() {
    local folder
    folder="$cache/node-$(fingerprint <tests/jsforce/package-lock.json)"
    export NODE_PATH="$folder/node_modules"
    [[ -e $folder/complete ]] && return
    step "Installing jsforce into $folder"
    mkdir -p "$folder"
    cp tests/jsforce/package.json tests/jsforce/package-lock.json "$folder"
    (cd "$folder" && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier)
    touch "$folder/complete"
}

# Builds with the given cargo arguments, and sets DOWNPOUR_BIN to wherever cargo put the binary.
build_downpour() {
    DOWNPOUR_BIN="$(cargo build --locked --message-format json-render-diagnostics "$@" |
        sed -n 's|.*"executable":"\([^"]*/downpour\)".*|\1|p')"
    export DOWNPOUR_BIN
}
