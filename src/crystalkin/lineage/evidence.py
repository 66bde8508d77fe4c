"""A mapping in the terms of International Tables: index, kind, transformation and Wyckoff splitting."""

import json
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from crystalkin.crystal.lattice import Floats
from crystalkin.labels.label import VACANCY
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.symmetry import species_of
from crystalkin.lineage.mapping import Mapping

_NESTED = ("transformation", "splitting")


@dataclass(frozen=True)
class Transformation:
    basis: list[list[float]]
    """The child's standard basis vectors, one a row, in terms of the parent's."""
    origin_shift: list[float]
    """The child's origin in the parent's coordinates."""
    text: str


@dataclass(frozen=True)
class OrbitPart:
    wyckoff: str | None
    species: str
    share: float
    shift: float | None = None
    """Å. The largest displacement of its atoms."""


@dataclass(frozen=True)
class OrbitSplit:
    wyckoff: str
    species: str
    parts: list[OrbitPart]


@dataclass(frozen=True)
class Evidence:
    subgroup_index: int | None
    """None where the two share a framework, but neither group holds the other."""
    subgroup_kind: Literal["t", "k", "general"] | None
    shift: float
    strain: float
    transformation: Transformation
    splitting: list[OrbitSplit]

    def values(self) -> dict[str, Any]:
        """As plain data, for a row or for JSON."""
        return _adapter().dump_python(self)

    def flat(self) -> dict[str, Any]:
        """As the properties of an edge, in which the nested parts are JSON."""
        values = self.values()
        return values | {name: json.dumps(values[name], sort_keys=True) for name in _NESTED}

    @staticmethod
    def of_flat(values: dict[str, Any]) -> "Evidence":
        return _adapter().validate_python(values | {name: json.loads(values[name]) for name in _NESTED})


@cache
def _adapter() -> TypeAdapter[Evidence]:
    return TypeAdapter(Evidence)


def evidence_of(mapping: Mapping) -> Evidence:
    index = mapping.index
    kind: Literal["t", "k", "general"] = (
        "t" if mapping.multiple == 1 else "k" if index == mapping.multiple else "general"
    )
    return Evidence(
        index,
        kind if index else None,
        round(mapping.shift, 4),
        round(mapping.strain, 4),
        _transformation(mapping),
        _splitting(mapping),
    )


def _transformation(mapping: Mapping) -> Transformation:
    """Of the transformations that the parent's symmetry makes equal, the one nearest the identity."""
    child, parent = mapping.child.setting, mapping.parent.setting
    rotations, shifts = mapping.parent.operations
    to_standard = np.linalg.inv(parent.basis)
    origin = mapping.origin if mapping.symmetric_origin is None else mapping.symmetric_origin
    bases = child.basis @ mapping.matrix @ rotations @ to_standard
    origins = (child.origin @ mapping.matrix + origin) @ rotations + shifts - parent.origin
    origins = (origins - np.rint(origins - 1e-6)) @ to_standard
    scores = (
        100 * (np.linalg.det(bases) > 0) + np.trace(bases, axis1=1, axis2=2) + 0.1 * bases.sum(axis=(1, 2))
    )
    best = (scores - 0.01 * np.abs(origins).sum(axis=1)).round(5).argmax()
    basis, shift = bases[best].round(4) + 0.0, origins[best].round(4) + 0.0
    text = ",".join(map(_combination, basis)) + "; " + ",".join(map(_number, shift))
    return Transformation(basis.tolist(), shift.tolist(), text)


def _number(value: float) -> str:
    fraction = Fraction(round(value * 24), 24)
    return str(fraction) if abs(value - fraction) < 5e-4 else f"{value:.3f}"


def _combination(row: Floats) -> str:
    terms = (
        ("+" if value > 0 else "-") + ("" if abs(value) == 1 else _number(abs(value))) + axis
        for value, axis in zip(row.tolist(), "abc", strict=True)
        if value
    )
    return "".join(terms).removeprefix("+")


def _species(cell: PrimitiveCell, site: int) -> str:
    return "+".join(species_of(cell.crystal.elements, tuple(cell.crystal.occupancies[site].tolist())))


def _splitting(mapping: Mapping) -> list[OrbitSplit]:
    child, parent = mapping.child, mapping.parent
    parts: dict[int, Counter[int]] = {orbit: Counter() for orbit in parent.setting.orbits}
    for orbit, site in zip(child.setting.orbits, mapping.sites.tolist(), strict=True):
        if site >= 0:
            parts[parent.setting.orbits[site]][orbit] += 1
    shifts = np.zeros(len(child))
    np.maximum.at(shifts, child.setting.orbits, np.linalg.norm(mapping.displacements, axis=1))
    splits = []
    for orbit, size in Counter(parent.setting.orbits).items():
        sites = size * mapping.multiple
        filled = [
            OrbitPart(
                child.setting.wyckoffs[part],
                _species(child, part),
                round(count / sites, 4),
                round(float(shifts[part]), 3),
            )
            for part, count in parts[orbit].items()
        ]
        filled.sort(key=lambda part: (part.species, -part.share, part.wyckoff, part.shift))
        if (empty := sites - parts[orbit].total()) > 0:
            filled.append(OrbitPart(None, VACANCY, round(empty / sites, 4)))
        splits.append(OrbitSplit(parent.setting.wyckoffs[orbit], _species(parent, orbit), filled))
    return sorted(splits, key=lambda split: (split.wyckoff[-1], split.species))
