# Shared by the other scripts, which source it from the repository's root.

tools=${MUSTER_TEST_TOOLS:-/var/tmp/muster-test-$(id -u)}

debian_packages=(
    chromium-headless-shell curl dataset-fashion-mnist environment-modules fonts-dejavu-core git
    gridengine-client gridengine-exec gridengine-master iproute2 mariadb-server munge nginx-light
    openssh-client openssh-server patchelf postgresql procps python3-venv redis-server slurm-client
    slurmctld slurmd slurmdbd socat tcsh wget
)
# From Debian 13. They clash with the packages above, so they are unpacked and not installed.
slurm_24_packages=(slurm-client slurm-wlm-mysql-plugin slurmctld slurmd slurmdbd)
lmod_package=lmod=8.7.25

say() { echo "==> $*" >&2; }

new_enough_python() {
    local python
    for python in ${PYTHON:-} python3 python3.13 python3.12 python3.11; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null &&
            echo "$python" && return
    done
    echo "Muster needs Python 3.11 or newer. Install it, or set PYTHON to its path." >&2
    return 1
}

# once STAMP KEY COMMAND...: run the command unless it has already succeeded for this key.
once() {
    local stamp=$1 key=$2
    shift 2
    [[ -e $stamp && $(<"$stamp") == "$key" ]] && return
    "$@"
    echo "$key" >"$stamp"
}

# install_muster EXTRA: the checkout, with that extra, in .venv at the pinned versions.
install_muster() {
    [[ -x .venv/bin/pip ]] || { python=$(new_enough_python) && "$python" -m venv .venv; }
    once ".venv/installed-$1" "$(cat pyproject.toml constraints.txt | cksum)" pip_install_muster "$1"
}

pip_install_muster() {
    say "Installing Muster and its '$1' extra in .venv"
    pip_install .venv --editable ".[$1]"
}

pip_install() {
    "$1/bin/pip" install --quiet --disable-pip-version-check --constraint constraints.txt "${@:2}"
}

install_system_packages() {
    local package missing=()
    for package in "${debian_packages[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if [[ $(id -u) != 0 ]] || ! command -v apt-get >/dev/null; then
        say "Tests that need a missing program will be left out, and listed. On Debian, run:"
        echo "    sudo apt-get install --no-install-recommends ${missing[*]}" >&2
        return
    fi
    say "Installing ${missing[*]}"
    (
        # The tests start their own daemons. This keeps the packages' system services from starting.
        if [[ ! -e /usr/sbin/policy-rc.d ]]; then
            trap 'rm -f /usr/sbin/policy-rc.d' EXIT
            printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
            chmod +x /usr/sbin/policy-rc.d
        fi
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    )
}

# The jobs' own TensorFlow. The test clusters' users cannot read a Python in someone's home folder.
install_tensorflow() {
    mkdir -p "$tools"
    once "$tools/installed-tensorflow" "$(grep -iE 'tensor|keras' constraints.txt | cksum)" \
        pip_install_tensorflow
}

new_public_venv() {
    if /usr/bin/python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; then
        /usr/bin/python3 -m venv "$1"
    else
        "$(new_enough_python)" -m venv "$1"
    fi
}

pip_install_tensorflow() (
    say "Installing TensorFlow in $tools/tensorflow"
    umask 022
    new_public_venv "$tools/tensorflow"
    [[ $(uname -m) == x86_64 ]] && tensorflow=tensorflow-cpu || tensorflow=tensorflow
    pip_install "$tools/tensorflow" "$tensorflow" tensorboard
    # With its dependencies, it would bring in the CUDA build of TensorFlow.
    pip_install "$tools/tensorflow" --no-deps tf-keras
)

# The jobs' own PyTorch and JAX, in an environment that has no TensorFlow.
install_frameworks() {
    mkdir -p "$tools"
    once "$tools/installed-frameworks" \
        "$(grep -iE 'torch|lightning|accelerate|transformers|jax|keras' constraints.txt | cksum)" \
        pip_install_frameworks
}

pip_install_frameworks() (
    say "Installing PyTorch and JAX in $tools/frameworks"
    umask 022
    new_public_venv "$tools/frameworks"
    pip_install "$tools/frameworks" torch lightning accelerate transformers jax keras
)

# The oldest Python that a cluster may have.
install_old_python() {
    local python
    mkdir -p "$tools"
    for python in "$tools/python3.6" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.6*/bin/python python3.6; do
        if python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))' 2>/dev/null); then
            ln -sf "$python" "$tools/python3.6"
            return
        fi
    done
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/old" --channel conda-forge python=3.6
        ln -sf "$tools/old/bin/python" "$tools/python3.6"
    else
        say "There is no Python 3.6, so its tests will be left out. pyenv or micromamba can install it."
    fi
}

# It only has to read docker-compose.yml, so it needs no Docker engine.
install_compose() {
    local compose
    for compose in "$tools/docker-compose" /usr/lib{exec,}/docker/cli-plugins/docker-compose; do
        if [[ -x $compose ]]; then
            ln -sf "$(readlink -f "$compose")" "$tools/docker-compose"
            return
        fi
    done
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/compose" --channel conda-forge docker-compose
        ln -sf "$(find "$tools/compose" -type f -name docker-compose | head -n 1)" "$tools/docker-compose"
    else
        say "There is no Docker Compose, so its test will be left out. micromamba can install it."
    fi
}

# Debian's own package cannot be installed beside environment-modules.
install_lmod() {
    if [[ -e $tools/lmod/installed ]] || command -v micromamba >/dev/null; then
        once "$tools/lmod/installed" "$lmod_package" \
            micromamba create --quiet --yes --prefix "$tools/lmod" --channel conda-forge "$lmod_package"
    else
        say "There is no Lmod, so its tests will be left out. micromamba can install it."
    fi
}

install_slurm_24() {
    if [[ -e $tools/slurm-24/installed ]] || { command -v patchelf >/dev/null && has_debian_mirror; }; then
        once "$tools/slurm-24/installed" "${slurm_24_packages[*]}" unpack_slurm_24
    else
        say "Slurm 24.11 needs patchelf and a Debian mirror in apt, so its tests will be left out."
    fi
}

unpack_slurm_24() (
    say "Unpacking Slurm 24.11 in $tools/slurm-24"
    umask 022
    unpack_from_trixie "$tools/slurm-24" "${slurm_24_packages[@]}"
    cd "$tools/slurm-24/usr"
    plugins=$(echo "$PWD"/lib/*/slurm-wlm)
    libraries=${plugins%/*}
    # It needs the newer glibc that came with it. Unlike a RUNPATH, an RPATH also serves its plugins.
    mkdir ../programs
    for program in bin/s* sbin/slurm*; do
        [[ $(patchelf --print-needed "$program" 2>/dev/null) == *libslurm* ]] || continue
        patchelf --set-interpreter "$libraries"/ld-linux*.so.* "$program"
        patchelf --force-rpath --set-rpath "$plugins:$libraries" "$program"
        ln "$program" ../programs/
    done
)

# The mirror from which this machine's apt gets Debian's own packages.
debian_mirror() {
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' 2>/dev/null |
        sed -n 1p
}

# apt can name it only once it has fetched its lists, which a container's image leaves out.
has_debian_mirror() {
    [[ $(debian_mirror) ]] || { apt-get update -qq 2>/dev/null; [[ $(debian_mirror) ]]; }
}

# unpack_from_trixie FOLDER PACKAGE...: those packages of Debian 13, with all that they depend on.
unpack_from_trixie() (
    folder=$1 state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    chmod 755 "$state" # apt downloads as a user of its own.
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) trixie main" \
        >"$state/sources.list"
    apt=(
        apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    )
    "${apt[@]}" update --error-on=any
    "${apt[@]}" install --download-only --no-install-recommends "${@:2}"
    rm -rf "$folder"
    mkdir -p "$folder"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
)
