"""No output destroys a database, an input, or a file that crystalkin did not write."""

import shutil

import pytest

from crystalkin.crystal.errors import QueryError
from crystalkin.store.outputs import is_signed, write_file

PARENT = "f_a_136_O_{Cr+Ta}"


@pytest.fixture
def commands(examples, db):
    """Each command that writes a file, up to that file's name, with a suffix that it takes."""
    crystal = examples / "TaCr2O6.cif"
    return [
        (["novelty", crystal, "--db", db, "--html"], ".html"),
        (["novelty", crystal, "--db", db, "--figure"], ".svg"),
        (["family", "rutile", "--db", db, "--figure"], ".svg"),
        (["family", "rutile", "--db", db, "--figure"], ".pdf"),
        (["family", "rutile", "--db", db, "--figure"], ".png"),
        (["parent", crystal, PARENT, "--output"], ".cif"),
        (["export", "--db", db], ".json"),
        (["export", "--db", db], ".graphml"),
        (["unique", crystal, "--output"], ".extxyz"),
        (["get", "rutile", "--db", db, "--output"], ".cif"),
        (["diffraction", crystal, PARENT, "--figure"], ".pdf"),
        (["get", "rutile", "--db", db, "--output"], ".cif"),
        (["diffraction", crystal, "--db", db, "--figure"], ".svg"),
    ]


def test_a_database_or_the_users_own_file_is_not_written_over(cli, commands, db, tmp_path):
    for command, suffix in commands:
        database, thesis = shutil.copy(db, tmp_path / f"refs{suffix}"), tmp_path / f"thesis{suffix}"
        thesis.write_text("four years of work")
        assert "it is a database" in cli(*command, database, status=1).err
        assert "no earlier output" in cli(*command, thesis, status=1).err
        assert database.read_bytes() == db.read_bytes() and thesis.read_text() == "four years of work"


def test_every_output_is_signed_so_that_a_later_one_may_replace_it(cli, commands, tmp_path):
    for number, (command, suffix) in enumerate(commands):
        cli(*command, tmp_path / f"{number}{suffix}")
        assert is_signed(tmp_path / f"{number}{suffix}"), command
    (earlier := tmp_path / "6.json").chmod(0o600)
    cli(*commands[6][0], earlier, "--labels-only")
    assert 'crystal"' not in earlier.read_text() and earlier.stat().st_mode & 0o777 == 0o600


def test_a_database_that_the_same_command_makes_is_not_written_over(cli, examples, references, tmp_path):
    (link := tmp_path / "report.html").symlink_to("new.db")
    options = ["--reference", references, "--db", tmp_path / "new.db", "--html", link]
    cli("novelty", examples / "TaCr2O6.cif", *options, status=2)
    with pytest.raises(QueryError, match="it is a database"):
        cli("match", examples / "TaCr2O6.cif", *options[:4])
        write_file(link, b"a report")


def test_an_input_is_not_written_over_even_if_crystalkin_wrote_it(cli, examples, tmp_path):
    cli("parent", examples / "TaCr2O6.cif", PARENT, "--output", tmp_path / "parent.cif")
    before = (tmp_path / "parent.cif").read_text()
    run = cli("parent", "parent.cif", "--output", tmp_path / "parent.cif", status=2, cwd=tmp_path)
    assert "also" in run.err and (tmp_path / "parent.cif").read_text() == before
