"""A structure with its label and its parents, and the form in which that is stored."""

import json
import zlib
from functools import cached_property
from typing import Any

import numpy as np

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import multiplicities, without_hand
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.masks import Sites
from crystalkin.labels.parents import Parent, Recipe, idealise
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.symmetry import Tolerance
from crystalkin.labels.vacancies import Voids


def signature(label: Label) -> int:
    """A hash of the space group and of each orbit's multiplicity and elements.

    It is equal for all the labels that one geometry can have: with or without vacancies, as mirror images,
    or with letters that depend on a near tie in a monoclinic metric. It only picks which structures to
    compare, so a collision costs time and changes no answer.
    """
    sizes, counts = multiplicities(label.space_group), dict[tuple[int, str], int]()
    for wyckoff, species, repeats in label.orbits:
        key = sizes[wyckoff], " ".join([name for name in species if name != VACANCY])
        counts[key] = counts.get(key, 0) + repeats
    return zlib.crc32(repr((without_hand(label.space_group), sorted(counts.items()))).encode())


class Labelled:
    """What `label_crystal` makes of a structure.

    It is stored as one line of JSON (label, parents, voids) followed by `Crystal.to_bytes`. Each part of a
    stored one is decoded on first use.
    """

    def __init__(
        self,
        crystal: Crystal,
        label: Label,
        parents: tuple[Parent, ...],
        voids: Voids | None,
        settings: Settings,
        ignored_elements: tuple[str, ...] = (),
    ) -> None:
        self.settings = settings
        vars(self).update(
            crystal=crystal, label=label, parents=parents, voids=voids, ignored_elements=ignored_elements
        )

    @classmethod
    def from_bytes(cls, data: bytes, settings: Settings) -> "Labelled":
        labelled = cls.__new__(cls)
        vars(labelled).update(data=data, settings=settings)
        return labelled

    def __reduce__(self) -> tuple[Any, tuple[bytes, Settings]]:
        return Labelled.from_bytes, (self.data, self.settings)

    @cached_property
    def data(self) -> bytes:
        header = {
            "label": self.label.text,
            "ignored": self.ignored_elements,
            "signatures": self.signatures,
            "parents": [(parent.label.text, *parent[1:]) for parent in self.parents],
            "voids": self.voids and [part.tolist() for part in self.voids],
        }
        return json.dumps(header, separators=(",", ":")).encode() + b"\n" + self.crystal.to_bytes()

    @cached_property
    def _header(self) -> dict[str, Any]:
        return json.loads(self.data.partition(b"\n")[0])

    @cached_property
    def crystal(self) -> Crystal:
        """The canonical, symmetrised primitive cell."""
        return Crystal.from_bytes(self.data.partition(b"\n")[2])

    @cached_property
    def label(self) -> Label:
        return Label.parse(self._header["label"])

    @cached_property
    def ignored_elements(self) -> tuple[str, ...]:
        """Those that were taken out of the structure as read: its traces, or its hydrogen."""
        return tuple(self._header["ignored"])

    @cached_property
    def parents(self) -> tuple[Parent, ...]:
        """One for each label: the paper's first, then by falling subgroup index."""
        parents = []
        for text, *fields, (searched, tolerance, mixed, renormalised) in self._header["parents"]:
            recipe = Recipe(tuple(searched), tolerance and Tolerance(*tolerance), tuple(mixed), renormalised)
            parents.append(Parent._make([Label.parse(text), *fields, recipe]))
        return tuple(parents)

    @cached_property
    def voids(self) -> Voids | None:
        return self._header["voids"] and Voids(*map(np.array, self._header["voids"]))

    @cached_property
    def signatures(self) -> list[int | None]:
        """That of the own label, then that of each parent; None for a parent that is no ancestor."""
        if "parents" not in vars(self):
            return self._header["signatures"]
        return [signature(self.label), *(signature(p.label) if p.ancestor else None for p in self.parents)]

    @property
    def system(self) -> str:
        return self.crystal.chemical_system

    @cached_property
    def cell(self) -> PrimitiveCell:
        return PrimitiveCell(self.crystal, self.settings)

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """Where later steps keep what they have worked out from this structure alone."""
        return {}

    def idealised(self, parent: Parent) -> Crystal | None:
        """The structure of one of the parents; None if its symmetry is not found again."""
        voids = self.voids if parent.method == "vacancy" else None
        return idealise(Sites(self.crystal, voids), parent.recipe)
