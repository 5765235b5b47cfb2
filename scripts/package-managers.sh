# shellcheck shell=sh
# Installation functions for the setup scripts, which source this file from the root of the checkout.

# Holds the runtimes that the system's package manager does not provide.
TOOLCHAIN_DIRECTORY="$PWD/.toolchain"

has_command() { command -v "$1" >/dev/null 2>&1; }

# Install the space-separated packages $1 with apt, or $2 with Homebrew. Exit if neither is present.
# shellcheck disable=SC2086 # Word splitting of the package lists is intended.
install_system_packages() {
    if has_command apt-get; then
        [ "$(id -u)" = 0 ] && as_root="env" || as_root="sudo"
        echo "Installing $1"
        $as_root apt-get update -qq
        $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1
    elif has_command brew; then
        brew install $2
    else
        echo "Neither apt-get nor brew is on PATH. Install the equivalent of $1, then run make again." >&2
        exit 1
    fi
}

# Install a runtime from apt packages $1, Homebrew formula $2 or conda-forge spec $3 (NAME=VERSION): the first
# that is available, if any. The conda environment is $TOOLCHAIN_DIRECTORY/NAME.
install_runtime() {
    if apt-cache show "${1%% *}" >/dev/null 2>&1; then
        install_system_packages "$1" "$2"
    elif has_command brew; then
        brew install "$2"
    else
        for conda in micromamba mamba conda "$TOOLCHAIN_DIRECTORY/micromamba"; do
            has_command "$conda" || continue
            prefix="$TOOLCHAIN_DIRECTORY/${3%%=*}"
            echo "Installing $3 from conda-forge into $prefix"
            "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$3"
            return
        done
    fi
}

# Report that runtime $1 is missing, print the command that installs it through micromamba, and exit.
exit_with_install_command() {
    case "$(uname -sm)" in
    "Darwin arm64") platform=osx-arm64 ;;
    Darwin*) platform=osx-64 ;;
    *aarch64) platform=linux-aarch64 ;;
    *) platform=linux-64 ;;
    esac
    url="https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform"
    executable=.toolchain/micromamba
    echo "$1 was not found, and no package manager on PATH provides it. To install it in .toolchain/, run:"
    echo "  curl -fL --create-dirs -o $executable $url && chmod +x $executable && make setup"
    exit 1
} >&2
