"""Run work in local processes or on a Dask cluster."""

from crystalkin.crystal.errors import CrystalkinError

try:
    import fcntl  # noqa: F401  (Workers and databases rest on POSIX signals and file locks.)
except ImportError:
    raise CrystalkinError("crystalkin runs on Linux and macOS; on Windows, install it inside WSL") from None
