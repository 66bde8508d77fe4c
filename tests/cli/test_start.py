"""Where crystalkin cannot run, it says what is missing."""

import subprocess
import sys

import pytest


def run_without(modules, *arguments, first=""):
    """The command, on a machine where these modules do not load."""
    program = f"""
import sys, click, numpy, pydantic, subprocess, sqlite3, platformdirs
class Missing:
    def find_spec(self, name, path, target=None):
        if name in {modules!r}:
            raise ImportError("libmissing.so.3: cannot open shared object file")
sys.meta_path.insert(0, Missing())
for name in {modules!r}:
    sys.modules.pop(name, None)
{first}
from crystalkin.cli import main
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("command", [["datasets"], ["label", "."], ["match", "."], ["serve"]])
def test_windows_is_sent_to_wsl(command):
    assert "WSL" in run_without(["fcntl", "resource"], *command)


def test_an_engine_that_does_not_load_says_what_it_needs(db):
    message = run_without(["ladybug._lbug"], "datasets", "--db", db)
    assert "OpenSSL 3" in message and "libmissing.so.3" in message


def test_a_tree_without_the_libraries_of_graphviz_names_their_packages(db, tmp_path):
    message = run_without(["pygraphviz"], "family", "Cu2GeS3-Cc", "--db", db, "--figure", tmp_path / "t.svg")
    assert "libexpat1" in message and "libmissing.so.3" in message
