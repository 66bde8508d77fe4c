"""Ordered vacancies: Voronoi voids whose surroundings look like those of one of the structure's atoms.

This is the vacancy filling of the paper (arXiv 2604.21386, appendix A). A site's surroundings are the
distances to its nearest neighbours.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, Integers, inverse, padded, squared_distances
from crystalkin.crystal.neighbours import close_pairs
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal

_OCTANTS = np.array(list(product((-0.5, 0.5), repeat=3)))
_BLOCK = 200_000
"""Distances in one array. Past this, a grid costs more than the Voronoi construction that it may spare."""
_BOX = 1.1
"""Å. The edge of the grid's first boxes. It only affects speed."""
_JITTER = 1e-6
"""Å. Moving atoms by this much spares Qhull the costly merging of tetrahedra that share a sphere."""


class Voids(NamedTuple):
    positions: Floats
    elements: Integers
    """For each void, the column of the element that would fill it."""


class _Surroundings:
    """The neighbour distances of each orbit's atoms, as templates, and how well any point matches them."""

    def __init__(self, crystal: Crystal, orbits: list[int], settings: Settings) -> None:
        self._reach, self._neighbours = reach, neighbours = settings.void_reach, settings.void_neighbours
        elements = crystal.occupancies.argmax(axis=1)
        order = elements.argsort(kind="stable")
        self.atoms, sites = padded(crystal.lattice, crystal.positions[order], reach)
        self._starts = elements[order][sites].searchsorted(np.arange(len(crystal.elements)))
        # A point (x, 1, x²) times these gives its squared distances. Far dummies make up the neighbours.
        self._terms = np.zeros((5, len(sites) + neighbours), dtype=np.float32)
        self._terms[3], self._terms[4] = 4 * reach**2, 1
        self._terms[:3, : len(sites)] = -2 * self.atoms.T
        self._terms[3, : len(sites)] = np.einsum("ij,ij->i", self.atoms, self.atoms)

        models = sorted(set(orbits))
        squared = self.squared_distances(crystal.positions[models] @ crystal.lattice)
        squared[squared < 0.05] = reach**2  # The atom itself.
        distances = self._nearest(squared)
        contacts = np.full((len(crystal.elements),) * 2, reach)
        np.minimum.at(contacts, elements[models], np.sqrt(np.minimum.reduceat(squared, self._starts, axis=1)))
        second_shell = settings.void_second_shell * contacts.min(axis=1)[:, None]
        self.room = np.minimum(contacts, second_shell) * settings.void_spacing
        """Å. How close an atom of one element (row) may be put to each element."""
        bonded = distances[:, 0] < settings.void_longest_bond
        self.templates, self.elements = distances[bonded], elements[models][bonded]

    def squared_distances(self, points: Floats) -> Floats:
        """From Cartesian points to `atoms`, and then to the dummies."""
        extended = np.ones((len(points), 5), dtype=np.float32)
        extended[:, :3], extended[:, 4] = points, np.einsum("ij,ij->i", points, points)
        return extended @ self._terms

    def _nearest(self, squared: Floats) -> Floats:
        nearest = np.sort(squared, axis=1)[:, : self._neighbours]
        return np.sqrt(np.minimum(np.abs(nearest), self._reach**2))

    def with_room(self, squared: Floats, slack: float) -> NDArray[np.bool_]:
        """Whether each element has room within `slack` Å of each point, given its squared distances."""
        to_element = np.minimum.reduceat(squared, self._starts, axis=1)
        return (to_element[:, None] >= np.maximum(self.room - slack, 0) ** 2 - 1e-3).all(axis=2)

    def mismatch(self, points: Floats, slack: float = 0) -> Floats:
        """For each point and template, the least that the relative differences of neighbour distances (root
        mean square) can be within `slack` Å of the point. Infinite where an atom has no room."""
        result = np.full((len(points), len(self.templates)), np.inf)
        step = max(_BLOCK // max(len(self.atoms), self._neighbours * len(self.templates)), 1)
        for start in range(0, len(points), step):
            squared = self.squared_distances(points[start : start + step])
            roomy = self.with_room(squared, slack)
            rows = np.nonzero(roomy.any(axis=1))[0]
            errors = np.maximum(np.abs(self._nearest(squared[rows])[:, None] - self.templates) - slack, 0)
            errors /= self.templates
            spread = np.sqrt(np.einsum("ijk,ijk->ij", errors, errors) / self._neighbours)
            result[start + rows] = np.where(roomy[rows][:, self.elements], spread, np.inf)
        return result


def find_voids(crystal: Crystal, orbits: list[int], settings: Settings) -> Voids | None:
    """The voids of an ordered, reduced cell that one of its own elements would fit, if any."""
    surroundings = _Surroundings(crystal, orbits, settings)
    if not len(surroundings.templates):
        return None
    centres = _void_centres(crystal, surroundings, settings)
    if not len(centres):
        return None
    mismatch = surroundings.mismatch(centres @ crystal.lattice)
    scores = mismatch.min(axis=1)
    good = scores <= settings.void_mismatch
    if not good.any():
        return None
    centres, fillers = centres[good], surroundings.elements[mismatch[good].argmin(axis=1)]
    kept = _compatible(crystal.lattice, centres, scores[good], surroundings.room[fillers][:, fillers])
    return Voids(centres[kept], fillers[kept]) if kept.any() else None


def _elements_with_room(crystal: Crystal, surroundings: _Surroundings) -> NDArray[np.bool_]:
    """Which elements may have room somewhere. That spares dense structures the Voronoi construction, and
    shrinks it for others. The cell is cut into boxes, and those that may have room are halved a few times."""
    counts = np.ceil(np.sqrt((crystal.lattice**2).sum(axis=1)) / _BOX).astype(int)
    if counts.prod() * len(surroundings.atoms) > _BLOCK:
        return np.ones(len(crystal.elements), dtype=bool)
    box = crystal.lattice / counts[:, None]
    points = _box_centres(*counts.tolist()) @ box
    corners = _OCTANTS @ box
    slack = float(np.einsum("ij,ij->i", corners, corners).max()) ** 0.5
    for _level in range(5):
        roomy = surroundings.with_room(surroundings.squared_distances(points), slack)
        points = points[roomy.any(axis=1)]
        if not 0 < 8 * len(points) * len(surroundings.atoms) < _BLOCK:
            break
        corners, slack = corners / 2, slack / 2
        points = (points[:, None] + corners).reshape(-1, 3)
    return np.logical_or.reduce(roomy)


@lru_cache(maxsize=1024)
def _box_centres(a: int, b: int, c: int) -> Floats:
    return np.indices((a, b, c)).reshape(3, -1).T + 0.5


def _voronoi_vertices(crystal: Crystal, largest: float) -> Floats:
    """The fractional centres of the empty spheres that touch four atoms, up to this radius in Å."""
    from scipy.spatial import Delaunay, QhullError

    atoms, _ = padded(crystal.lattice, crystal.positions, largest)
    if len(atoms) < 5:
        return atoms[:0]
    jittered = atoms + _JITTER * np.sin(np.arange(atoms.size) ** 2).reshape(-1, 3)
    try:
        mesh = Delaunay(jittered, qhull_options="Q0 Q5 Q8")  # No merging, and nothing that is unused.
    except QhullError:
        try:
            mesh = Delaunay(atoms, qhull_options="QJ")  # Qhull jitters them itself, until it succeeds.
        except QhullError as error:
            raise StructureError(f"the search for vacancies failed: {str(error).splitlines()[0]}") from None
    # Each tetrahedron's plane under the lifting paraboloid gives its circumcentre.
    with np.errstate(divide="ignore", invalid="ignore"):
        vertices = mesh.equations[:, :3] / (-2 * mesh.paraboloid_scale * mesh.equations[:, 3:4])
        points = vertices @ inverse(crystal.lattice)
    inside = np.abs(points - 0.5).max(axis=1) <= 0.5 + 1e-4
    corners = atoms[mesh.simplices[inside]]
    radii = vertices[inside] - corners[:, 0]
    solid = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) > 1e-2  # The jitter adds flat ones.
    return points[inside][solid & (np.einsum("ij,ij->i", radii, radii) <= largest**2)]


def _void_centres(crystal: Crystal, surroundings: _Surroundings, settings: Settings) -> Floats:
    """The fractional centres of the groups of Voronoi vertices that nearly match a template."""
    bonds = surroundings.templates[_elements_with_room(crystal, surroundings)[surroundings.elements], 0]
    if not len(bonds):
        return np.empty((0, 3))
    points = _voronoi_vertices(crystal, float(bonds.max()) / settings.void_spacing)
    mismatch = surroundings.mismatch(points @ crystal.lattice, settings.void_merge / 2)
    points = points[mismatch.min(axis=1) <= settings.void_mismatch]
    if not len(points):
        return points
    points = _distinct(crystal.lattice, points, 1e-3)
    for _ in range(2):  # Each moves to the mean of those near it.
        first, second, _ = close_pairs(crystal.lattice, points, points, settings.void_merge)
        if len(first) == len(points):
            return points
        offsets = points[second] - points[first]
        offsets -= np.rint(offsets)
        sums = np.add.reduceat(offsets, first.searchsorted(np.arange(len(points))))
        points = _distinct(crystal.lattice, points + sums / np.bincount(first)[:, None], 1e-2) % 1
    return points


def _distinct(lattice: Floats, points: Floats, distance: float) -> Floats:
    first, second, _ = close_pairs(lattice, points, points, distance)
    return np.delete(points, first[second < first], axis=0)


def _compatible(lattice: Floats, centres: Floats, scores: Floats, limits: Floats) -> NDArray[np.bool_]:
    """Which voids to fill, the best first, so that none crowds another. Voids that score alike are
    equivalent by symmetry, and stand or fall together."""
    crowded = squared_distances(lattice, centres, centres) < np.minimum(limits, limits.T) ** 2
    np.fill_diagonal(crowded, False)
    order = scores.argsort()
    kept = np.zeros(len(centres), dtype=bool)
    for group in np.split(order, np.flatnonzero(np.diff(scores[order]) > 2e-4) + 1):
        kept[group] = True
        kept[group] = not crowded[group][:, kept].any()
    return kept
