"""Symmetry operations, from coordinate triplets such as `1/2-x, y, z`."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.readers import limits

_UNIT = 720_720 * 10_000
"""Translations are whole multiples of its inverse, so that products of operations compare exactly."""
_TERM = re.compile(r"([+-]?)(\d{1,3}/[1-9]\d{0,2}|\d{0,3}\.\d{1,20}|\d{1,3}\.?)?\*?([xyz])?")
_METRIC_MISFIT = 0.06
"""The change in a squared cell edge or scalar product that an operation may cause, as a fraction."""

Row = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Operations:
    """A group of operations on fractional coordinates, the identity first."""

    rotations: Floats
    translations: Floats
    added: int = 0
    """How many were not listed, but are products of those that were."""

    def __len__(self) -> int:
        return len(self.rotations)

    def apply(self, positions: Floats) -> Floats:
        """Indexed by site, operation and axis."""
        turned = positions @ self.rotations.reshape(-1, 3).T
        return turned.reshape(len(positions), -1, 3) + self.translations

    @cached_property
    def number(self) -> int | None:
        """Of the space group, in International Tables."""
        if len(self) == 1:
            return 1
        import spglib

        metric = np.mean(self.rotations.transpose(0, 2, 1) @ self.rotations, axis=0)  # One that they keep.
        with warnings.catch_warnings(action="ignore"), suppress(spglib.SpglibError):
            rotations, lattice = self.rotations.astype("intc"), np.linalg.cholesky(metric)
            found = spglib.get_spacegroup_type_from_symmetry(rotations, self.translations, lattice)
            return found.number if found else None
        return None

    @cached_property
    def _matrices(self) -> Integers:
        matrices = np.tile(np.eye(4, dtype=np.int64), (len(self), 1, 1))
        matrices[:, :3, :3], matrices[:, :3, 3] = self.rotations, np.rint(self.translations * _UNIT)
        return matrices

    @property
    def centred(self) -> bool:
        return bool((self.rotations[1:] == np.eye(3)).all(axis=(1, 2)).any())

    def joined(self, other: "Operations") -> "Operations":
        """The group that both generate."""
        return _as_operations(_generate(np.concatenate([self._matrices, other._matrices])))

    def fit(self, lattice: Floats, misfit: float = _METRIC_MISFIT) -> bool:
        """Whether they keep distances in this cell. Hexagonal operations do not fit rhombohedral axes."""
        if len(self) == 1:
            return True
        metric = lattice @ lattice.T
        lengths = np.sqrt(metric.diagonal())
        change = self.rotations.transpose(0, 2, 1) @ metric @ self.rotations - metric
        return bool((np.abs(change) <= misfit * lengths * lengths[:, None]).all())


IDENTITY = Operations(np.eye(3)[None], np.zeros((1, 3)))


@lru_cache(maxsize=1024)
def from_triplets(triplets: tuple[str, ...]) -> Operations:
    """The group that these operations generate."""
    if len(triplets) > limits.OPERATIONS:
        raise StructureError(f"{len(triplets):,} symmetry operations; the limit is {limits.OPERATIONS:,}")
    listed = np.array([_matrix(triplet) for triplet in triplets], dtype=np.int64)
    group = _generate(listed)
    added = len(group) - len({matrix.tobytes() for matrix in listed} | {group[0].tobytes()})
    return _as_operations(group, added)


def _as_operations(group: Integers, added: int = 0) -> Operations:
    return Operations(group[:, :3, :3].astype(float), group[:, :3, 3] / _UNIT, added)


@lru_cache(maxsize=8192)
def _matrix(triplet: str) -> tuple[Row, ...]:
    parts = re.sub(r"""[\s'";]""", "", triplet).lower().replace("−", "-").split(",")
    if len(parts) == 4 and parts[3] in ("1", "+1", "-1"):  # Time reversal, which moves no atom.
        parts.pop()
    rows = [_row(part) for part in parts]
    valid = [row for row in rows if row]
    if len(rows) != 3 or len(valid) != 3 or abs(round(np.linalg.det(np.array(valid)[:, :3]))) != 1:
        raise StructureError(f"{triplet[:60]} is not a symmetry operation")
    return (*valid, (0, 0, 0, 1))


def _row(text: str) -> Row | None:
    factors, shift = dict.fromkeys("xyz", Fraction(0)), Fraction(0)
    for term in re.split(r"(?<=.)(?=[+-])", text):
        match = _TERM.fullmatch(term)
        if not match or not (match[2] or match[3]):
            return None
        value = Fraction(match[1] + (match[2] or "1"))
        if match[3]:
            factors[match[3]] += value
        else:
            rounded = Fraction(round(value * 24), 24)
            shift += (
                rounded
                if "." in term and abs(value - rounded) < 0.007 and rounded.denominator % 3 == 0
                else value
            )
    if any(factor.denominator != 1 or abs(factor) > 12 for factor in factors.values()):
        return None
    x, y, z = map(int, factors.values())
    return x, y, z, round(shift * _UNIT) % _UNIT


def _generate(listed: Integers) -> Integers:
    identity = np.eye(4, dtype=np.int64)
    group = {identity.tobytes(): identity}
    generators = []
    for matrix in listed:
        if matrix.tobytes() in group:
            continue
        generators.append(matrix)
        fresh = list(group.values())
        while fresh:
            products = (np.array(fresh)[:, None] @ np.array(generators)).reshape(-1, 4, 4)
            products[:, :3, 3] %= _UNIT
            new = {key: product for product in products if (key := product.tobytes()) not in group}
            group |= new
            fresh = list(new.values())
            if len(group) > limits.OPERATIONS or np.abs(products[:, :3, :3]).max() > 100:
                raise StructureError("the symmetry operations do not form a space group")
    return np.array(list(group.values()))
