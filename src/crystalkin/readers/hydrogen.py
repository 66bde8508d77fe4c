"""Hydrogen that a measured entry holds but does not mention.

X-rays barely see hydrogen, so many refinements leave it out of both the sites and the formula, and goethite
is listed as FeO2. A computed or generated structure has no unseen atoms: its FeO2 is FeO2.
"""

import re
from collections.abc import Mapping

from crystalkin.crystal.bond_valence import shortfall, surely_neutral
from crystalkin.crystal.structure import Crystal
from crystalkin.readers.species import hydrogen_ratio, parse_formula

_CALCULATED_KEY = re.compile(r"energ|hull|band_?gap|theoretical|functional|material_?id|^dft|^forces$", re.I)
_CALCULATED_TEXT = re.compile(
    r"ab.initio|first.principles|\bDFT\b|density.functional|theoretical|hypothetical|predict|generat(?:ed|ive)",
    re.I,
)
_MEASURED_KEY = re.compile(r"mineral|locality|amcsd|r_?factor|(?:^|_)cod(?:$|_)", re.I)

_MINERAL = re.compile(
    r"[^\W\d_]+ite(?:-[(\d]\S*|-[A-Z][a-z]?)?|gypsum|diaspore|euclase|talc|epidote|alum", re.I
)
_TYPE_NAME = re.compile(
    r"perovskite|elpasolite|fluorite|wurtzite|ilmenite|delafossite|scheelite|wolframite|pyrite|marcasite"
    r"|bixbyite|calcite|hollandite|ramsdellite|brookite|columbite|apatite|zeolite|kesterite|stannite",
    re.I,
)
"""Minerals whose names people also give to any compound of their structure type."""
_HYDROUS_WORD = re.compile(r"(?<!an)(?<!de)(?<!de-)hydr(?:o|at)|ammoni|^ice\b", re.I)
_HYDROXIDES = {
    "Al": "bayerite boehmite bohmite böhmite diaspore doyleite gibbsite nordstrandite",
    "Ca": "portlandite",
    "Co": "heterogenite",
    "Cr": "bracewellite grimaldiite guyanaite",
    "Cu": "antlerite atacamite azurite brochantite libethenite malachite olivenite spertiniite",
    "Fe": "akaganeite amakinite feroxyhyte ferrihydrite goethite lepidocrocite",
    "Ga": "sohngeite tsumgallite",
    "Mg": "brucite",
    "Mn": "feitknechtite groutite manganite pyrochroite",
    "Ni": "theophrastite",
    "V": "haggite montroseite",
}
"""Hydroxide minerals, by their main cation. Rough coordinates cannot tell these from oxides."""

# Missing charge, per anion. These limits are part of reading a file, which no setting changes.
_SPREAD = 0.2
"""A formula that lacks this much, with every cation at its highest charge, holds hydrogen somewhere."""
_CERTAIN, _INFERRED = 0.015, 0.13
"""As `_SPREAD`, on atoms that are bonded as OH, H2O or NH4 are: where the formula cannot be neutral, and
where it could but for the lengths of the bonds."""


def unmarked_hydrogen(
    crystal: Crystal, name: str | None, citation: str | None, properties: Mapping[str, str]
) -> str | None:
    """The evidence that an entry with no sign of hydrogen holds some, or None."""
    if crystal.unlocated_hydrogen or "H" in crystal.elements or not {"O", "N"} & set(crystal.elements):
        return None
    if not (name or citation or properties) or _is_calculated(name, citation, properties):
        return None
    for key, text in properties.items():
        formula = parse_formula(text) if "formula" in key.lower() else {}
        if set(formula) == {"H", *crystal.elements} and hydrogen_ratio(formula):
            return f"its {key} is {text}"
    if name and _names_hydrogen(name, crystal):
        return f"it is named {name}"
    mineral = name and _MINERAL.fullmatch(name) and not _TYPE_NAME.fullmatch(name)
    measured = citation or mineral or any(_MEASURED_KEY.search(key) for key in properties)
    return _missing_charge(crystal) if measured else None


def _is_calculated(name: str | None, citation: str | None, properties: Mapping[str, str]) -> bool:
    methods = (text for key, text in properties.items() if "method" in key.lower())
    return any(map(_CALCULATED_KEY.search, properties)) or any(
        _CALCULATED_TEXT.search(text) for text in (name, citation, *methods) if text
    )


def _names_hydrogen(name: str, crystal: Crystal) -> bool:
    if _HYDROUS_WORD.search(name):
        return not surely_neutral(crystal)  # Fluorapatite may be listed under the name hydroxylapatite.
    cations = {element: share for element, share in crystal.fractions.items() if element != "O"}
    main = [element for element, share in cations.items() if share > 0.55 * sum(cations.values())]
    mineral = name.lower().partition("-")[0]
    listed = any(mineral in _HYDROXIDES.get(element, "").split() for element in main)
    return listed and "type" not in name.lower() and "O" in crystal.elements


def _missing_charge(crystal: Crystal) -> str | None:
    if len(crystal.elements) == 1 or surely_neutral(crystal):
        return None
    missing = shortfall(crystal)
    anions = float(crystal.occupancies.sum(axis=1) @ missing.anions)
    if not anions:
        return None
    shares = dict(zip(crystal.elements, crystal.occupancies.T * missing.anions, strict=True))
    on_oxygen = float(shares["O"] @ missing.by_site) if "O" in shares else 0.0
    # An OH oxygen lacks about 0.8 of a unit and the N of an ammine 2.5. A sulfate's O can lack 0.5.
    # Mostly empty sites are left out, since interstitial oxygen is underbonded too.
    on_donors = sum(
        float((shares[element] * (shares[element] > 0.7) * (missing.by_site > least)) @ missing.by_site)
        for element, least in (("O", 0.55), ("N", 1.7))
        if element in shares
    )
    least = _CERTAIN if missing.at_least > on_donors / 2 else _INFERRED
    local = on_donors > least * anions and missing.total > on_donors / 2
    if not local and min(missing.at_least, on_oxygen) < _SPREAD * anions:
        return None
    units = crystal.occupancies.sum() / sum(crystal.composition.values())
    return f"by its bond valences, {crystal.formula} lacks a charge of +{missing.total / units:.1f}"
