"""From the data blocks of a CIF to structures."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, from_parameters, parameters
from crystalkin.readers.assembly import Listing
from crystalkin.readers.cells import as_lattice, check_last_number
from crystalkin.readers.cif.atom_sites import listed_sites
from crystalkin.readers.cif.bibliography import citation_of, database_code, doi_of, name_of
from crystalkin.readers.cif.springer import without_repeats
from crystalkin.readers.cif.stated_formula import StatedFormula, compare_with_formula
from crystalkin.readers.cif.stated_symmetry import in_best_setting, named_group, settings_of
from crystalkin.readers.cif.syntax import Block, number, split_blocks
from crystalkin.readers.operations import Operations
from crystalkin.readers.records import Entry, ReadOptions, Record, refused
from crystalkin.readers.species import (
    hydrogen_ratio,
)

_HAS_STRUCTURE = re.compile(r"_(?i:cell[_.]length_a|atom_site[_.](?:fract|cartn)_x)")
_NAME = re.compile(r"(?i)[\s\ufeff]*data_(\S*)")
_UNPUBLISHED = Entry()
_CELL = [f"_cell_length_{axis}" for axis in "abc"] + [f"_cell_angle_{a}" for a in ("alpha", "beta", "gamma")]


def find(lines: Iterable[str], options: ReadOptions | None = None) -> Iterator[Record]:
    """One structure for each block that has a cell or sites. Blocks of publication data have neither."""
    return without_repeats(_blocks(lines))


def _blocks(lines: Iterable[str]) -> Iterator[Record]:
    count, read = 0, parse
    for text in split_blocks(lines):
        name = _NAME.match(text)
        if _HAS_STRUCTURE.search(text):
            count += 1
            yield Record(read, text, f"block {name[1][:60] or count}" if name else "", database_code(text))
        elif name and "global" in name[1].lower():
            read = partial(parse, publication=_publication(text))
    if not count:
        yield refused(
            "has no cell and no atom sites: it is empty, cut off, or not a structure's CIF in UTF-8"
        )


def _publication(text: str) -> Entry:
    """A journal's file cites its paper once, in a block `global` before the structures."""
    try:
        block = Block(text)
    except StructureError:
        return _UNPUBLISHED
    return Entry(name=name_of(block), citation=citation_of(block), doi=doi_of(block))


def parse(text: str, publication: Entry = _UNPUBLISHED) -> Entry:
    block = Block(text)
    repairs = block.repairs
    if block.last_tag == "_atom_site_fract_z" and not text[-1].isspace():
        check_last_number([value for axis in "xyz" for value in block.raw(f"_atom_site_fract_{axis}")])
    lattice = _lattice(block, repairs)
    formula = StatedFormula.of(block)
    settings = settings_of(block, lattice, repairs)
    if not settings[0][1].fit(lattice):
        lattice = _with_other_gamma(block, lattice, settings[0][1], repairs)
    rows, positions, unplaced_hydrogen = listed_sites(block, lattice, formula.amounts, settings, repairs)
    listing = Listing(lattice, positions, rows, copies=True, hydrogen_ratio=hydrogen_ratio(formula.amounts))
    crystal, made, operations = in_best_setting(listing, settings, block, formula)
    if unplaced_hydrogen or "hydrogen is not located" in block.text("_atom_sites_special_details").lower():
        crystal = replace(crystal, unlocated_hydrogen=True)
    repairs += made
    last_listed = rows[-1].species.element if _ends_in_sites(block, text) else None
    compare_with_formula(crystal, formula, len(operations) == 1, last_listed, repairs)
    return Entry(
        crystal,
        tuple(repairs),
        name=name_of(block) or publication.name,
        citation=citation_of(block) or publication.citation,
        doi=doi_of(block) or publication.doi,
        stated_group=operations.number,
    )


def _ends_in_sites(block: Block, text: str) -> bool:
    """Nothing follows the last row of sites, not even a comment such as ICSD's `#End of data`."""
    last_line = text[-2000:].rstrip().rpartition("\n")[2]
    in_sites = block.last_tag.startswith("_atom_site_") and "aniso" not in block.last_tag
    return in_sites and not last_line.lstrip().startswith("#")


def _lattice(block: Block, repairs: list[str]) -> Floats:
    values = []
    for tag in _CELL:
        if text := block.text(tag):
            values.append(number(text, tag))
        elif "angle" in tag and tag not in block:
            values.append(90.0)
            repairs.append(f"{tag} is missing: taken as 90, the dictionary's default")
        else:
            raise StructureError(f"has no {tag}")
        if not 0 < values[-1] < (180 if "angle" in tag else math.inf):
            raise StructureError(f"the cell has no finite volume: {tag} is {values[-1]:g}")
    return as_lattice(from_parameters(*values))


def _with_other_gamma(block: Block, lattice: Floats, operations: Operations, repairs: list[str]) -> Floats:
    """Databases have 90 typed for 120, and the reverse. The symbol must confirm the operations."""
    a, b, c, alpha, beta, gamma = (round(value, 6) for value in parameters(lattice))
    if gamma in (90, 120) and a != c and block.raw("_chemical_formula_sum"):
        corrected = from_parameters(a, b, c, alpha, beta, 210 - gamma)
        if operations.fit(corrected) and any(
            named.fit(corrected) and len(named) == len(operations) for _, named in named_group(block)[1]
        ):
            repairs.append(
                f"_cell_angle_gamma changed from {gamma:g} to {210 - gamma:g}, as the space group requires"
            )
            return corrected
    raise StructureError("the symmetry operations do not fit the cell's edges and angles")
