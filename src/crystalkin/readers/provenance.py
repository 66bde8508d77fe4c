"""Which entries may serve as references, going by what their database says of them.

The flags are those of COD's CIF dictionary, read as cod-tools reads them (COD::CIF::Data::CODFlags), and
ICSD's remark on calculated structures.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from crystalkin.crystal.errors import StructureError
from crystalkin.readers.cif.syntax import Block
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.species import parse_formula

Reason = Literal["molecular", "retracted", "erroneous", "duplicate", "theoretical", "without_coordinates"]
"""Why an entry is passed over. Where several hold, it is the first."""

_NONMETALS = frozenset("H He B C N O F Ne Si P S Cl Ar As Se Br Kr Te I Xe".split())  # noqa: SIM905
_COD_PATH = re.compile(r"(?:^|/)(\d)/(\d\d)/(\d\d)/\1\2\3\d\d\.(cif|hkl)(?:\.\w+)?$")
"""As in COD's mirror and archives: `1/00/00/1000041.cif`."""
_FORMULA = re.compile(r"\n_chemical_formula[_.]sum\s+['\";]?\s*([^'\"\n]*)")
_MINERAL = re.compile(r"\n_chemical[_.]name_mineral\s+[^\s?.]")
_COORDINATES = re.compile(r"_atom_site[_.](?:fract|[Cc]artn)_x")
_FLAG_WORDS = (
    "error_flag",
    "entry_issue",
    "duplicate_entry",
    "theoretical",
    "tcod_database",
    "pcod_database",
)
_STATUS_OF_SEVERITY = {"retraction": "retracted", "error": "errors"}
_ICSD_SET = ("theoretical", "theoretical_structures", "theroretical_structures")
"""The last is the spelling of ICSD's API."""
_ICSD_REMARK = re.compile(r"structure\s+calculated\s+theoretically")


@dataclass
class EntrySelection:
    """Chooses the references among a source's entries, and counts those that it passes over."""

    keep_theoretical: bool = False
    """For a dataset that is no experimental evidence."""
    refresh: bool = False
    """Ask a service what it has now, whatever it said some days ago."""
    progress: Callable[[str, int], None] = lambda stage, done: None
    excluded: Counter[str] = field(default_factory=Counter)
    withdrawn: set[str] = field(default_factory=set)
    """Ids that their database has flagged. An earlier copy of these must not stay in a dataset."""
    coverage: Coverage | None = None
    """Where the source was searched. None for files, which are taken for all that there is."""
    total: int | None = None
    """The number of entries to come, where a source knows it."""

    def cover(self, coverage: Coverage) -> None:
        self.coverage = self.coverage | coverage if self.coverage else coverage

    def admits(self, id: str, reason: Reason | None) -> bool:
        if reason is None or (reason == "theoretical" and self.keep_theoretical):
            return True
        self.excluded[reason] += 1
        if reason != "molecular":
            self.withdrawn.add(id)
        return False


def is_molecular(formula: Mapping[str, float]) -> bool:
    """Whether a formula has hydrogen, and more carbon than an inorganic solid accounts for.

    A carbonate or oxalate has two oxygens or more for each carbon, a metal cyanide has a nitrogen, and a
    carbide has a metal atom. So hydrates and hydrides of these are inorganic.
    """
    if "C" not in formula or "H" not in formula:
        return False
    metals = sum(amount for element, amount in formula.items() if element not in _NONMETALS)
    accounted = max(formula.get("O", 0) / 2, formula.get("N", 0) if metals else 0, metals)
    return formula["C"] > accounted * 1.01  # Formulas round their amounts.


def shows_molecule(head: bytes) -> bool:
    """Whether the start of one of COD's files settles that it is molecular. The names precede the cell."""
    before, cell, _ = head.partition(b"\n_cell_length_a")
    return bool(cell) and _is_molecular_cif(before.decode(errors="replace"))


def in_cod_layout(path: str) -> bool:
    return bool(_COD_PATH.search(path))


def _is_molecular_cif(text: str) -> bool:
    """Judged by the formula, without parsing. A mineral is never molecular."""
    formula = _FORMULA.search(text)
    return bool(formula and is_molecular(parse_formula(formula[1])) and not _MINERAL.search(text))


def reason_in_columns(columns: Mapping[str, str]) -> Reason | None:
    """From a row of COD's index, or the same fields in a table or from COD's OPTIMADE service."""
    status, original, method = (
        (columns.get(name) or columns.get(f"_cod_{name}") or "").strip().lower()
        for name in ("status", "duplicateof", "method")
    )
    return _first_reason({status}, original, method == "theoretical")


def reason_of(content: object, place: str, columns: Mapping[str, str]) -> Reason | None:
    """From the parts of a `Record`, which is not parsed for it."""
    text = content if isinstance(content, str) else ""
    mirrored = in_cod_layout(place.partition(", block ")[0])
    if mirrored and _is_molecular_cif(text):
        return "molecular"
    reason = _reason_in_cif(text) or reason_in_columns(columns)
    if not reason and _in_icsds_theoretical_set(columns, text):
        return "theoretical"
    if not reason and mirrored and "_cell_length_a" in text and not _COORDINATES.search(text):
        return "without_coordinates"
    return reason


def _in_icsds_theoretical_set(columns: Mapping[str, str], text: str) -> bool:
    """ICSD's search knows which set an entry is in and its CIF may not, so a table of them can say."""
    marked = any(
        value.strip().lower() in _ICSD_SET
        or (name.lower().startswith("theoretical") and value.strip().lower() in ("true", "yes", "1"))
        for name, value in columns.items()
    )
    return marked and "code_icsd" in text.lower()


def _reason_in_cif(text: str) -> Reason | None:
    lowered = text.lower()
    if not any(word in lowered for word in _FLAG_WORDS):
        return None
    try:
        block = Block(text)
    except StructureError:  # It will be refused when it is read.
        return None

    def values(*tags: str) -> set[str]:
        spellings = (spelling for tag in tags for spelling in (tag, f"__local{tag}"))
        return {value.lower() for spelling in spellings for value in block.texts(spelling)}

    methods = values(
        "_cod_struct_determination_method", "_cod_structure_determination_method", "_exptl_method"
    )
    theoretical = (
        not methods.isdisjoint(("theoretical", "theoretical model"))
        or bool(values("_tcod_database_code", "_pcod_database_code"))
        or ("code_icsd" in lowered and bool(_ICSD_REMARK.search(lowered)))
    )
    originals = values("_cod_duplicate_entry", "_cod_related_duplicate_entry_code")
    statuses = values("_cod_error_flag")
    statuses |= {_STATUS_OF_SEVERITY.get(each, "") for each in values("_cod_entry_issue_severity")}
    return _first_reason(statuses, max(originals, default=""), theoretical)


def _first_reason(statuses: set[str], original: str, theoretical: bool) -> Reason | None:
    """`original` is the number of the entry that this one duplicates."""
    if "retracted" in statuses:
        return "retracted"
    if "errors" in statuses:
        return "erroneous"
    if re.match("[1-9]", original):
        return "duplicate"
    return "theoretical" if theoretical else None
