"""How much input is accepted. Each limit lies well above what real databases hold."""

SITES = 20_000
"""In one unit cell, after symmetry is applied."""
ELEMENTS = 30
OPERATIONS = 1_536
"""Those of a face-centred cubic group in a cell doubled along each axis."""
IMAGES = 1_000_000
"""Listed sites times symmetry operations."""
SHORTEST_EDGE = 1.0
"""Å, in the reduced cell."""
LONGEST_EDGE = 2_000.0
"""Å. The longest polytypes of SiC reach about 1,500."""

STRUCTURE_BYTES = 64 * 2**20
"""The text of one structure: a CIF block with its reflections, a frame, a table cell, a JSON value."""
LINE_COST = 16
"""Bytes that each line counts for beyond its text, so that the limit holds for empty lines too."""
LOG_BYTES = 2**30
"""The output of a run, such as an OUTCAR, which ASE may hold in memory whole."""
COPIED_BYTES = 4 * 2**30
"""A packed file that must be unpacked whole, since its format cannot be streamed."""
UNPACKING_RATIO = 500
"""Unpacked size over packed size. Structures pack by 5 to 100, and a run of one byte by 1,000 or more."""
UNPACKED_ALLOWANCE = 16 * 2**20
"""Bytes that any file may unpack to, whatever its ratio."""
ARCHIVE_DEPTH = 3
"""Archives inside archives."""
