#!/bin/sh
# Make .venv match .python-version and requirements.lock, with this checkout as an editable install.
# PYTHON names the interpreter to try first. A .venv of another Python version is rebuilt.
set -eu
. scripts/package-managers.sh

version=$(cat .python-version)

has_required_version() { "$1" --version 2>/dev/null | grep -qF "Python $version."; }

# Print the path of the first interpreter of $version that can create a virtual environment, or nothing.
find_python() {
    for candidate in "${PYTHON:-}" "python$version" python3 "$TOOLCHAIN_DIRECTORY/python/bin/python3" \
        "$(uv python find --system "$version" 2>/dev/null)"; do
        # Debian packages ensurepip separately. A .venv on PATH is about to be cleared: use its base.
        has_required_version "$candidate" &&
            "$candidate" -c 'import ensurepip, sys; print(sys._base_executable)' 2>/dev/null && return
    done
    return 0
}

create_virtual_environment() {
    [ -n "$(find_python)" ] ||
        install_runtime "python$version-venv python$version-dev" "python@$version" "python=$version"
    if [ -z "$(find_python)" ] && has_command uv; then uv python install "$version"; fi
    python=$(find_python)
    [ -n "$python" ] || exit_with_install_command "Python $version"
    echo "Creating .venv with $python"
    "$python" -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check "$(grep '^uv==' requirements.lock)"
}

if ! has_required_version .venv/bin/python || [ ! -x .venv/bin/uv ]; then
    create_virtual_environment
fi
sh scripts/system-packages.sh compiler
# An override in [tool.uv] replaces the pin of a requirement, but not that of a constraint.
.venv/bin/uv pip install --quiet --python .venv --compile-bytecode --no-deps \
    --requirements requirements.lock --constraints requirements.lock
.venv/bin/uv pip install --quiet --python .venv --no-deps --editable .
