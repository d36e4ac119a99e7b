"""The package works when it is installed away from the checkout. Nothing here needs a network."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("mppsim", "netem")
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation")


def run(*words, **options):
    process = subprocess.run(words, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def contents(root):
    files = (path for name in PACKAGES for path in (root / name).rglob("*") if path.is_file())
    return {path.relative_to(root): path.read_bytes() for path in files}


def repository_of_the_sources(path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, path)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Sources"]):
        run("git", *words, cwd=path)
    return path


def commands_of_the_readme():
    section = (ROOT / "README.md").read_text().split("## Three things")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.+?)```", section, re.DOTALL)


def test_the_readme_runs_from_a_read_only_install(tmp_path):
    source = repository_of_the_sources(tmp_path / "source")
    sources = contents(source)
    from_git, from_wheel = tmp_path / "from_git", tmp_path / "from_wheel"
    run(*PIP, "install", *OFFLINE, "--no-compile", "-t", from_git, f"git+{source.as_uri()}")
    run(*PIP, "wheel", *OFFLINE, "-w", tmp_path, source)
    run(*PIP, "install", *OFFLINE, "-t", from_wheel, *tmp_path.glob("*.whl"))
    shutil.rmtree(source)
    installed = contents(from_wheel)
    # Both ways install the same files, so one run speaks for both.
    assert contents(from_git) == sources
    assert {path: data for path, data in installed.items() if path.suffix != ".pyc"} == sources

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(from_wheel)}}
    run("chmod", "-R", "a-w", from_wheel)
    try:
        found = run(sys.executable, "-c", "import mppsim; print(mppsim.__file__)", **options)
        assert found.startswith(str(from_wheel))
        options["env"]["PATH"] = f"{from_wheel / 'bin'}:{os.environ['PATH']}"
        outputs = [run("bash", "-ec", block, **options) for block in commands_of_the_readme()]
        for output, words in zip(
            outputs, ["adaptive", "128 segments", "pickup", "64kB"], strict=True
        ):
            assert words in output
    finally:
        run("chmod", "-R", "u+w", from_wheel)
    assert contents(from_wheel) == installed  # permissions would not have stopped root
