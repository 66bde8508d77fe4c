"""SHELX's .res and .ins files, and the results of AIRSS, which are written in that form.

ASE's and pymatgen's readers take only AIRSS's P1 lists, with no notice of LATT, SYMM or site factors.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import from_parameters
from crystalkin.readers import limits, space_groups
from crystalkin.readers.assembly import EXCESS, Listing, Row, assemble
from crystalkin.readers.cells import as_lattice, as_vectors
from crystalkin.readers.cif.syntax import number
from crystalkin.readers.operations import Operations, from_triplets
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.site_factors import from_site_factors, fullest_site
from crystalkin.readers.species import from_symbol, hydrogen_ratio
from crystalkin.readers.streams import sections

_INSTRUCTIONS = """
    ABIN ACTA AFIX ANIS ANSC ANSR BASF BEDE BIND BLOC BOND BUMP CGLS CHIV CONF CONN DAMP DANG DEFS DELU DFIX
    DISP EADP EQIV EXTI EXYZ FLAT FMAP FREE GRID HFIX HOPE HTAB ISOR L.S. LAUE LIST LONE MERG MOLE MORE MOVE
    MPLA NCSY NEUT OMIT PLAN PRIG RESI RIGU RTAB SADI SAME SHEL SIMU SIZE SPEC STIR SUMP SWAT TEMP TIME TITL
    TREF TWIN TWST WGHT WIGL WPDB XNPD ZERR
""".split()  # noqa: SIM905
"""Those that do not change the structure. Any other line that has an atom's form is an atom."""
_LATTICES = "PIRFABC"
_REAL = r"([+-]?[\d.]+(?:[Ee][+-]?\d+)?)"
_AIRSS_TITLE = re.compile(rf"(?m)^TITL +(\S+) +{_REAL} +{_REAL} +{_REAL} ")


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    """AIRSS's results are often joined into one file."""
    texts = sections(lines, lambda line: line[:4].upper() == "TITL")
    for count, text in enumerate(filter(re.compile(r"(?im)^CELL\s").search, texts), start=1):
        title = _AIRSS_TITLE.search(text)
        keys = zip(("title", "pressure", "volume", "enthalpy"), title.groups(), strict=True) if title else ()
        yield Record(parse, text, f"structure {count}", properties=dict(keys))


@dataclass
class _Model:
    cell: list[float] = field(default_factory=list)
    lattice: int = 1
    triplets: list[str] = field(default_factory=lambda: ["x,y,z"])
    elements: list[str] = field(default_factory=list)
    contents: list[float] = field(default_factory=list)
    free_variables: list[float] = field(default_factory=list)
    part_factor: float | None = None
    atoms: list[tuple[str, int, list[float]]] = field(default_factory=list)
    """Each name, place in SFAC, and the coordinates and site factor, still coded."""

    def take(self, word: str, fields: list[str]) -> None:
        instruction = word.upper().partition("_")[0]
        if instruction == "CELL":
            self.cell = _numbers(fields[-6:], word)
        elif instruction == "LATT":
            self.lattice = round((_numbers(fields[:1], word) or [1])[0])
        elif instruction == "SYMM":
            self.triplets.append("".join(fields))
        elif instruction == "SFAC":
            self.elements += [name for name in fields if name.lstrip("$")[:1].isalpha()]
        elif instruction == "UNIT":
            self.contents = _numbers(fields, word)
        elif instruction == "FVAR":
            self.free_variables += _numbers(fields, word)
        elif instruction == "PART":
            self.part_factor = next((x for x in _numbers(fields[1:2], word) if x != 11), None)
        elif instruction not in _INSTRUCTIONS and fields and fields[0].isdecimal():
            self._take_atom(word, fields)

    def _take_atom(self, name: str, fields: list[str]) -> None:
        if re.fullmatch(r"Q\d+", name):  # A peak in the difference map.
            return
        if len(fields) < 4 or len(fields[0]) > 3:
            raise StructureError(f"atom {name} lacks its place in SFAC and three coordinates")
        x, y, z, factor, *_ = (*_numbers(fields[1:5], f"a value of {name}"), 11.0)
        self.atoms.append((name, int(fields[0]), [x, y, z, self.part_factor or factor]))

    def decoded(self, value: float, name: str) -> float:
        """10m + p is p times free variable m, and -10m - p is p times its complement. m = 1 only fixes p."""
        m = round(value / 10)
        p = value - 10 * m
        if abs(m) < 2:
            return p
        if abs(m) > len(self.free_variables):
            raise StructureError(f"atom {name} uses free variable {abs(m)}, which FVAR does not give")
        return p * (self.free_variables[abs(m) - 1] - (m < 0))

    def operations(self) -> Operations:
        """A positive LATT adds the inversion at the origin."""
        if not 1 <= abs(self.lattice) <= len(_LATTICES):
            raise StructureError(f"LATT {self.lattice} is not a lattice type")
        listed = from_triplets((*self.triplets, *["-x,-y,-z"] * (self.lattice > 0)))
        letter = _LATTICES[abs(self.lattice) - 1]
        return listed if letter == "P" else listed.joined(space_groups.centring(letter))


def parse(text: str) -> Entry:
    model = _model(text)
    if len(model.cell) != 6 or min(model.cell) <= 0 or max(model.cell[3:]) >= 180:
        raise StructureError("CELL must give a wavelength, three edges and three angles")
    lattice, operations = as_lattice(from_parameters(*model.cell)), model.operations()
    if not operations.fit(lattice):
        raise StructureError("the symmetry operations do not fit the cell's edges and angles")
    kinds = [from_symbol(name.lstrip("$")) for name in model.elements]
    rows, points = [], []
    for count, (name, kind, coded) in enumerate(model.atoms, start=1):
        if kinds and not 1 <= kind <= len(kinds):
            raise StructureError(f"atom {name} is of kind {kind}, and SFAC has {len(kinds)}")
        *point, factor = (model.decoded(value, name) for value in coded)
        species = kinds[kind - 1] if kinds else from_symbol(name)
        rows.append(Row(f"{name}{count}" if name == species.element else name, species, factor))
        points.append(point)
    contents = {kind.element: amount for kind, amount in zip(kinds, model.contents, strict=False)}
    listing = Listing(lattice, as_vectors(points, "atoms"), rows, operations)
    listing = replace(listing, hydrogen_ratio=hydrogen_ratio(contents))
    converted = from_site_factors(listing)
    # Programs other than SHELX write plain occupancies, which as site factors would overfill their sites.
    crystal, repairs = assemble(converted if fullest_site(converted) <= 1 + EXCESS else listing)
    return Entry(crystal, repairs, stated_group=operations.number)


def _model(text: str) -> _Model:
    """A line that ends in = goes on in the next. One that starts with a space, or follows !, is a comment."""
    model = _Model()
    in_fragment = False
    text = re.sub(r"(?im)^(?:REM|TITL)\b.*|!.*", "", text)
    for line in re.sub(r"=[ \t]*\n", " ", text).split("\n"):
        word, *fields = line.split() or [""]
        if word.upper() in ("END", "HKLF"):
            return model
        if word.upper() in ("FRAG", "FEND"):  # A model to fit, whose atoms are not the crystal's.
            in_fragment = word.upper() == "FRAG"
        elif word and not in_fragment and (line[0] != " " or _is_atom(fields)):
            model.take(word, fields)
        if len(model.atoms) > 10 * limits.SITES:
            raise StructureError(f"lists over {limits.SITES:,} sites, which is the limit")
    raise StructureError("is cut off: it has no END")


def _is_atom(fields: list[str]) -> bool:
    """Some programs indent their atoms, though SHELX would not read them."""
    return len(fields) >= 4 and fields[0].isdecimal() and all(re.fullmatch(_REAL, f) for f in fields[1:4])


def _numbers(fields: list[str], what: str) -> list[float]:
    values = [number(text, what) for text in fields]
    if not all(abs(value) < 1e6 for value in values):
        raise StructureError(f"{what} is not finite, or absurdly large")
    return values
