"""A query's structure type in a line."""

from crystalkin.crystal.elements import ANION_FORMERS
from crystalkin.lineage.type_names import mineral_name
from crystalkin.schema.rows import Link, MatchRow

_ANIONS = ANION_FORMERS[:9]


def type_line(row: MatchRow) -> str:
    """Such as `trirutile type, as tapiolite FeTa2O6`, or `an ordering of the spinel type, index 12`."""
    found, nearest = row.structure_type, next(iter(row.analogues), None)
    if found is None:
        return "a new structure type"
    name, bracket, rest = found.name.partition(" (")
    text = f"{name} type{bracket}{rest}"
    if found.relation != "isotype":
        text = f"{_derivation(nearest)} of the {text}, index {found.subgroup_index}"
    if nearest is None:
        return text
    example = " ".join(filter(None, (mineral_name(nearest.name), nearest.formula)))
    text += f"{',' if found.relation == 'isotype' else ';'} as {example} ({nearest.dataset} {nearest.id})"
    return text + " with cations and anions exchanged" * _is_antitype(row, nearest)


def _derivation(nearest: Link | None) -> str:
    if nearest is None:
        return "a derivative"
    if any(split.parts[0].wyckoff is None for split in nearest.splitting):
        return "a lacunar form"
    orders = any(len({part.species for part in split.parts}) > 1 for split in nearest.splitting)
    return "an ordering" if orders else "a distortion"


def _is_antitype(row: MatchRow, nearest: Link) -> bool:
    """Compositions list the most electronegative element last."""
    places = nearest.substitution or {}
    ours, theirs = next(reversed(row.composition or {}), ""), next(reversed(places), "")
    return ours in _ANIONS and theirs in _ANIONS and set(places[theirs]).isdisjoint(_ANIONS)
