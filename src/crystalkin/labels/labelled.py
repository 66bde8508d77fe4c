"""A structure with its label and its parents, and the form in which that is stored."""

import hashlib
import json
import zlib
from functools import cached_property
from typing import Any

import numpy as np

from crystalkin.crystal.settings import Rule, Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import multiplicities, point_group_order, without_hand
from crystalkin.labels.idealisation import StoredIdealisation, spread
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.parent_cell import Placement
from crystalkin.labels.parents import Parent, find_parents
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.symmetry import OwnSymmetry, exact_symmetry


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

    Parents are searched for on the first use of `parents`, `signatures` or `data`, which raises
    `StructureError` if the search fails. Pickling does not start it.

    The stored form is one line of JSON, followed by `Crystal.to_bytes`. Each part of it is decoded on first
    use. Where the line has no idealised parents, they are searched for anew.
    """

    def __init__(
        self, crystal: Crystal, label: Label, symmetry: OwnSymmetry, settings: Settings, rule: Rule
    ) -> None:
        self.settings, self._stored = settings, b""
        vars(self).update(crystal=crystal, label=label, _symmetry=symmetry, _header={"rule": rule})

    @classmethod
    def from_bytes(cls, data: bytes, settings: Settings) -> "Labelled":
        labelled = cls.__new__(cls)
        labelled.settings, labelled._stored = settings, data
        return labelled

    def __reduce__(self) -> tuple[Any, tuple[bytes, Settings]]:
        return Labelled.from_bytes, (self.to_bytes(), self.settings)

    def to_bytes(self, *, parents: bool = True) -> bytes:
        """As `data`, but it starts no search: the parents are in it only if they are known and wanted."""
        if not parents:
            return self._encoded({})
        return self.data if "parents" in vars(self) else self._stored or self._encoded({})

    @cached_property
    def data(self) -> bytes:
        if "idealised" in self._header:
            return self._stored
        shared = {id(parent.idealisation): parent.idealisation for parent in self.parents}
        places = {key: place for place, key in enumerate(shared)}
        parents = [
            (
                p.label.text,
                p.method,
                p.mask,
                p.paper,
                p.subgroup_index,
                p.paper_only,
                p.mixed,
                places[id(p.idealisation)],
            )
            for p in self.parents
        ]
        idealised = [each.stored for each in shared.values()]
        return self._encoded({"signatures": self.signatures, "parents": parents, "idealised": idealised})

    def _encoded(self, parents: dict[str, Any]) -> bytes:
        header = {"label": self.label.text, "ignored": self.ignored_elements, "rule": self._rule} | parents
        return json.dumps(header, separators=(",", ":")).encode() + b"\n" + self.crystal.to_bytes()

    @cached_property
    def _header(self) -> dict[str, Any]:
        return json.loads(self._stored.partition(b"\n")[0])

    @property
    def _rule(self) -> Rule:
        return self._header.get("rule", "geometry")

    @cached_property
    def _symmetry(self) -> OwnSymmetry:
        return exact_symmetry(self.crystal, self.settings)

    @cached_property
    def crystal(self) -> Crystal:
        """The canonical, symmetrised primitive cell."""
        return Crystal.from_bytes(self._stored.partition(b"\n")[2])

    @cached_property
    def label(self) -> Label:
        return Label.parse(self._header["label"])

    @cached_property
    def ignored_elements(self) -> tuple[str, ...]:
        """Those that were taken out of the structure as read: its traces, or its hydrogen."""
        return tuple(self._header.get("ignored", ()))

    @cached_property
    def parents(self) -> tuple[Parent, ...]:
        """One for each label: the paper's first, then by falling subgroup index."""
        if "idealised" not in self._header:
            return find_parents(self.crystal, self._symmetry, self.label, self.settings, self._rule)
        idealised = [StoredIdealisation(each, self.crystal) for each in self._header["idealised"]]
        return tuple(
            Parent(Label.parse(text), method, mask, paper, index, paper_only, tuple(mixed), idealised[place])
            for text, method, mask, paper, index, paper_only, mixed, place in self._header["parents"]
        )

    @cached_property
    def signatures(self) -> list[int | None]:
        """That of the own label, then that of each parent; None for a parent that is no ancestor."""
        if "idealised" in self._header:
            return self._header["signatures"]
        return [signature(self.label), *(signature(p.label) if p.ancestor else None for p in self.parents)]

    @cached_property
    def system(self) -> str:
        return self.crystal.chemical_system

    @cached_property
    def cell(self) -> PrimitiveCell:
        return PrimitiveCell(self.crystal, self.settings, self.label.space_group)

    @cached_property
    def rank(self) -> tuple[int, int, bytes]:
        """Orders structures by their content alone: by point-group order, then disorder, then a hash."""
        crystal = self.crystal
        disorder = np.count_nonzero(crystal.occupancies) + np.count_nonzero(~self.cell.full)
        digest = hashlib.blake2b(crystal.to_bytes(), digest_size=8).digest()
        return point_group_order(self.label.space_group), int(disorder) + crystal.unlocated_hydrogen, digest

    @cached_property
    def fingerprint(self) -> str:
        """A name from its content alone."""
        return self.rank[2].hex()

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """Where later steps keep what they have worked out from this structure alone."""
        return {}

    def idealised(self, parent: Parent) -> Crystal:
        """The parent's exactly symmetric primitive cell, in a reduced basis, with averaged occupancies.

        Parents of one group have the same `parent.idealisation`, and differ only in their occupancies.
        """
        return spread(parent.idealisation.crystal, parent.mixed)

    def placement(self, parent: Parent) -> Placement:
        """Where `crystal` lies in `idealised(parent)`."""
        return parent.idealisation.placement
