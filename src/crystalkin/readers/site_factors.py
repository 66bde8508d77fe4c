"""Site occupation factors, as SHELX and FullProf give them.

A factor is the occupancy divided by the order of the site's symmetry, so that applying every operation,
without merging the images, gives the right number of atoms. A full site on a mirror has the factor 0.5.
"""

from dataclasses import replace

import numpy as np

from crystalkin.readers.assembly import SAME_PLACE, Listing, check_rows
from crystalkin.readers.orbits import expand, snap, snap_rounded

_ROUNDING = 0.005
"""An occupancy this near 1 is 1, from a factor such as 0.0208 for 1/48."""


def from_site_factors(listing: Listing) -> Listing:
    """The listing with true occupancies."""
    check_rows(listing)
    lattice, operations = listing.lattice, listing.operations
    positions = snap_rounded(lattice, listing.positions, operations)
    positions = snap(lattice, positions, operations, np.full(len(positions), SAME_PLACE))
    orders = len(operations) / np.bincount(expand(positions, operations)[1])
    shares = [row.occupancy * order for row, order in zip(listing.rows, orders.tolist(), strict=True)]
    return _with_occupancies(replace(listing, positions=positions), shares)


def scaled(listing: Listing, factor: float) -> Listing:
    return _with_occupancies(listing, [row.occupancy * factor for row in listing.rows])


def fullest_site(listing: Listing) -> float:
    """The largest total of the rows that share coordinates."""
    _, sites = np.unique(listing.positions.round(3) % 1, axis=0, return_inverse=True)
    return float(np.bincount(sites.ravel(), [row.occupancy for row in listing.rows]).max())


def _with_occupancies(listing: Listing, shares: list[float]) -> Listing:
    rows = [
        row._replace(occupancy=1.0 if abs(share - 1) < _ROUNDING else share)
        for row, share in zip(listing.rows, shares, strict=True)
    ]
    return replace(listing, rows=rows)
