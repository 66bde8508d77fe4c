"""Find the dataset that a `reference` file or folder had before it was moved."""

import os

from crystalkin.store.protocol import Reader, all_rows


def earlier_places(reader: Reader, name: str) -> list[str]:
    """The datasets of paths that are gone, and most of whose structures the dataset `name` now has.

    A missing path alone proves nothing: it may be on another machine, or on a disk that is not mounted.
    """

    def crystals(dataset: str) -> set[int]:
        return {hash(row["crystal"]) for row in all_rows(reader, "dataset_crystals", [dataset])}

    gone = [
        path
        for path, row in reader.datasets.items()
        if row["kind"] == "unspecified" and path.startswith("/") and not os.path.lexists(path)
    ]
    present = crystals(name) if gone and name.startswith("/") else set()
    return [
        path
        for path in gone
        if present and path != name and 2 * len((had := crystals(path)) & present) > len(had)
    ]
