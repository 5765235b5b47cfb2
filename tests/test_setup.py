"""`make setup` under a restricted PATH, on which the runtimes and package managers are shell mocks."""

import shutil
import subprocess

import pytest

from tests.support.platform import REPOSITORY_DIRECTORY

REAL_COMMANDS = ("cat", "cp", "env", "grep", "id", "ln", "make", "mkdir", "rm", "sed", "sh", "touch", "uname")
PYTHON_MOCK = """
case "$1 $2" in
"--version ") echo "Python {version}" ;;
"-c "*) echo "$0" ;;
"-m venv") [ "$3" != --clear ] || rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;
"-m pip") ln -s "$(command -v noop)" .venv/bin/uv ;;
esac
"""
JAVA_MOCK = """
echo "    java.home = {java_home}" >&2
echo "    java.specification.version = {version}" >&2
"""


def write_executable(path, shell_source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{shell_source}\n")
    path.chmod(0o755)
    return path


def write_python_mock(path, version):
    return write_executable(path, PYTHON_MOCK.format(version=version))


def write_java_mock(java_home, version):
    return write_executable(java_home / "bin/java", JAVA_MOCK.format(java_home=java_home, version=version))


class MockMachine:
    """A checkout, and a PATH with Python 3.15, Java 17, Maven and PostgreSQL, but no package manager."""

    def __init__(self, root_directory):
        self.root_directory = root_directory
        self.checkout_directory = root_directory / "a checkout"
        self.bin_directory = root_directory / "bin"
        shutil.copytree(REPOSITORY_DIRECTORY / "scripts", self.checkout_directory / "scripts")
        for name in ("Makefile", ".python-version", "pyproject.toml", "requirements.lock"):
            shutil.copy(REPOSITORY_DIRECTORY / name, self.checkout_directory)
        write_python_mock(self.bin_directory / "python3", "3.15.1")
        self.put_on_path(write_java_mock(root_directory / "jdk-17", "17"))
        for name in REAL_COMMANDS:
            (self.bin_directory / name).symlink_to(shutil.which(name))
        for name in ("cc", "mvn", "noop"):
            self.add_command(name, "")
        self.add_command("postgres", "echo 'postgres (PostgreSQL) 15.18'")
        self.add_command("sudo", 'env "$@"')
        # Both are off the PATH until a test or a mock package manager puts them on it.
        self.required_python = write_python_mock(root_directory / "python-3.14" / "python3.14", "3.14.8")
        self.required_java = write_java_mock(root_directory / "jdk-25", "25")

    def add_command(self, name, shell_source):
        write_executable(self.bin_directory / name, shell_source)

    def put_on_path(self, *executables):
        for executable in executables:
            shutil.copy(executable, self.bin_directory)

    def run_setup(self, **variables):
        return subprocess.run(
            ["make", "setup"],
            cwd=self.checkout_directory,
            env={"PATH": str(self.bin_directory), **variables},
            capture_output=True,
            text=True,
        )

    def assert_setup_succeeds(self, **variables):
        """Run `make setup`, and assert that .venv has Python 3.14 and Java 25."""
        process = self.run_setup(**variables)
        assert process.returncode == 0, process.stderr
        venv_directory = self.checkout_directory / ".venv"
        assert (venv_directory / "bin/python").read_text() == self.required_python.read_text()
        assert (venv_directory / "bin/java").resolve() == self.required_java.resolve()
        assert (venv_directory / "jdk/bin/java").resolve() == self.required_java.resolve()


@pytest.fixture
def machine(tmp_path):
    return MockMachine(tmp_path)


def build_conda_mock(machine):
    return f"""
    case "$*" in
    *"--channel conda-forge python=3.14") source={machine.required_python} name=python3 ;;
    *"--channel conda-forge openjdk=25") source={machine.required_java} name=java ;;
    *) exit 1 ;;
    esac
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin" && cp "$source" "$2/bin/$name"
    """


def test_setup_prefers_python_3_14_to_default_python3(machine):
    machine.put_on_path(machine.required_python, machine.required_java)
    machine.assert_setup_succeeds()


def test_setup_uses_python_and_java_home_variables(machine):
    java_home = machine.required_java.parents[1]
    machine.assert_setup_succeeds(PYTHON=str(machine.required_python), JAVA_HOME=str(java_home))


@pytest.mark.parametrize("version", ["1.8", "21"])
def test_setup_skips_outdated_java_home(machine, version):
    machine.put_on_path(machine.required_python, machine.required_java)
    java_home = machine.root_directory / "outdated-jdk"
    write_java_mock(java_home, version)
    machine.assert_setup_succeeds(JAVA_HOME=str(java_home))


@pytest.mark.parametrize(("version", "is_rebuilt"), [("3.11.13", True), ("3.14.8", False)])
def test_setup_rebuilds_venv_only_for_another_python_version(machine, version, is_rebuilt):
    machine.put_on_path(machine.required_python, machine.required_java)
    venv_directory = machine.checkout_directory / ".venv"
    write_python_mock(venv_directory / "bin/python", version)
    write_executable(venv_directory / "bin/uv", "")
    existing_script = write_executable(venv_directory / "bin/existing-script", "")
    machine.assert_setup_succeeds()
    assert existing_script.exists() != is_rebuilt


@pytest.mark.parametrize("package_manager", ["apt-get", "brew"])
def test_setup_installs_runtimes_with_system_package_manager(machine, package_manager):
    if package_manager == "apt-get":
        machine.add_command("apt-cache", "")
    machine.add_command(
        package_manager,
        f"""
        case "$*" in
        install*python3.14-venv*|"install python@3.14") cp {machine.required_python} "$PATH" ;;
        install*openjdk-25-jre-headless|"install openjdk") cp {machine.required_java} "$PATH" ;;
        esac
        """,
    )
    machine.assert_setup_succeeds()


def test_setup_installs_runtimes_from_conda_forge_if_apt_lacks_them(machine):
    machine.add_command("apt-cache", "exit 100")
    machine.add_command("apt-get", "exit 100")
    machine.add_command("micromamba", build_conda_mock(machine))
    machine.assert_setup_succeeds()


def test_setup_installs_python_with_uv(machine):
    machine.put_on_path(machine.required_java)
    machine.add_command(
        "uv",
        f"""
        case "$*" in
        "python install 3.14") touch installed ;;
        "python find --system 3.14") [ -f installed ] && echo {machine.required_python} ;;
        esac
        """,
    )
    machine.assert_setup_succeeds()


@pytest.mark.parametrize("missing_runtime", ["Python 3.14", "Java 25"])
def test_setup_prints_one_command_that_installs_missing_runtime(machine, missing_runtime):
    machine.put_on_path(machine.required_python if missing_runtime == "Java 25" else machine.required_java)
    process = machine.run_setup()
    message, install_command, _ = process.stderr.splitlines()
    assert process.returncode != 0
    assert message.startswith(f"{missing_runtime} was not found")

    download_path = write_executable(machine.root_directory / "download", build_conda_mock(machine))
    machine.add_command(
        "curl", f'while [ "$1" != -o ]; do shift; done; mkdir -p "${{2%/*}}"; cat {download_path} >"$2"'
    )
    (machine.bin_directory / "chmod").symlink_to(shutil.which("chmod"))
    environment = {"PATH": str(machine.bin_directory)}
    subprocess.run(["sh", "-c", install_command], cwd=machine.checkout_directory, env=environment, check=True)
    machine.assert_setup_succeeds()


def test_setup_names_missing_system_package_without_package_manager(machine):
    machine.put_on_path(machine.required_python, machine.required_java)
    (machine.bin_directory / "mvn").unlink()
    process = machine.run_setup()
    assert process.returncode != 0
    assert "Install the equivalent of maven" in process.stderr
