"""The command line. It only parses and prints, and imports the library once a command runs."""

import atexit
import gc
import os
import signal
import sys
from typing import Any

import click

from crystalkin import __version__
from crystalkin.cli import database, families, laboratory, screening, structures, type_commands
from crystalkin.cli.console import say
from crystalkin.cli.options import keep_outputs_apart
from crystalkin.crystal.errors import CrystalkinError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Ends each expected fault with one line and an exit status."""
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            _discard_output()
            ctx.exit(0)
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.exit(128 + signal.SIGINT)
        except CrystalkinError as error:
            say(f"Error: {error}")
            ctx.exit(1)
        except OSError as error:
            say(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
            _discard_output()
            ctx.exit(1)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would meet a closed pipe or a full disk again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="crystalkin")
def main() -> None:
    """Find which crystals are orderings of known phases.

    A SOURCE is a file, a folder, an archive, or a named source such as amcsd. To start:

    \b
      crystalkin match candidates/ --reference amcsd
    """
    # The workers do the arithmetic. Starting BLAS threads here would only delay them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and rows make many objects and few cycles, and at exit there is nothing worth collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for command in (
    screening.match,
    screening.novelty,
    structures.unique,
    structures.label,
    structures.compare,
    structures.parent,
    laboratory.diffraction,
    laboratory.get,
    database.ingest,
    database.datasets,
    database.remove,
    families.family,
    type_commands.types,
    families.polymorphs,
    families.cypher,
    database.export,
    database.copy,
    database.serve,
):
    keep_outputs_apart(command)
    main.add_command(command)
