"""The manual's examples do what it says."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crystalkin.cli import main
from tests.extras import require_amcsd

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def clone(tmp_path, examples):
    shutil.copytree(examples, tmp_path / "examples")
    return tmp_path


def test_the_tutorial(clone):
    require_amcsd()
    check_session("".join(blocks("tutorial.md", "console")), clone, clone / "tutorial.db")


def test_the_tutorials_measured_pattern(clone, db, shared):
    (session,) = blocks("tutorial.md", "shell-session")
    check_session(session.replace("../shared", shlex.quote(str(shared))), clone, db)
    assert (clone / "measured.pdf").stat().st_size


def check_session(session, clone, database):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"CRYSTALKIN_DB": str(database), "PATH": path}
    _, *steps = re.split(r"^\$ ", session, flags=re.MULTILINE)
    assert steps
    for step in steps:
        command, _, shown = step.partition("\n")
        run = subprocess.run(
            command, shell=True, cwd=clone, env=environment, capture_output=True, encoding="utf-8"
        )
        assert run.returncode == 0, f"{command}\n{run.stderr}"
        expected = re.sub(r"\s*\.\.\.\s*", "...", shown)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, run.stdout, flags), f"{command}\n{run.stdout}"


def test_the_python_page(clone):
    script = "".join(blocks("python.md", "python"))
    assert "kb.reward()" in script
    run = subprocess.run([sys.executable], input=script, cwd=clone, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_the_reference_names_every_command_and_option():
    page = (DOCS / "cli.md").read_text("utf-8")
    options = {parameter.opts[0] for command in main.commands.values() for parameter in command.params}
    names = {*main.commands, *(option for option in options if option.startswith("--"))}
    assert {name for name in names if f"`{name}" not in page and f" {name} " not in page} == set()
