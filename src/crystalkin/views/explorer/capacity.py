"""How much the explorer takes on. The command line has none of these limits."""

UPLOAD_BYTES = 8 * 2**20
UNPACKED_BYTES = 16 * 2**20
UPLOAD_STRUCTURES = 100
UPLOADS_KEPT = 20
SEARCH_CHARACTERS = 1_000
SEARCH_ROWS = 100
"""On one page."""
TYPES_LISTED = 200
QUERY_CHARACTERS = 5_000
QUERY_SECONDS = 10
QUERIES_AT_ONCE = 2
QUERY_ROWS = 500
CELL_CHARACTERS = 1_000
"""Shown of one value in a query's result."""
DRAWN_SITES = 2_000
"""In the standard cell of a structure."""
