"""Files with a structure in each row or entry, and other columns beside it."""
