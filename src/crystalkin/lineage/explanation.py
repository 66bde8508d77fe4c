"""Say in words how two structures are related, or what was tried in vain."""

from collections.abc import Sequence

from crystalkin.labels.groups import symbol, without_hand
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import is_tenable
from crystalkin.lineage.descent import link_limits
from crystalkin.lineage.end_members import describe_substitution
from crystalkin.lineage.evidence import Evidence, OrbitSplit
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.relation import Relationship, label_at, shared_signatures
from crystalkin.lineage.relatives import relatives
from crystalkin.lineage.site_rules import DESCENT

_KINDS = {"t": "translationengleiche (t)", "k": "klassengleiche (k)", "general": "general"}
_MOST_PARTS = 8


def compare_structures(a: Sequence[Labelled], b: Sequence[Labelled]) -> tuple[Relationship | None, str]:
    """B as a relative of A, if it is one, and the explanation. Each is what `with_host` gives."""
    found = relatives(a, {form.system: {"": form} for form in b}).found.get("")
    return found, " ".join(_explain(found, a[0], b[0])) if found else _why_not(a, b)


def name_of(letter: str, labelled: Labelled) -> str:
    return f"{letter} ({labelled.crystal.formula}, {symbol(labelled.label.space_group)})"


def _explain(found: Relationship, a: Labelled, b: Labelled) -> list[str]:
    evidence, mapping = found.evidence, found.mapping
    sentences = [_headline(found, name_of("A", a), name_of("B", b))]
    if found.relation != "same":
        sentences += describe_step(evidence, mapping)
    sentences.append(
        f"Atoms move by at most {evidence.shift:.2f} Å, and the strain is {evidence.strain:.1%}."
    )
    if found.occupancy_distance >= 0.005 and not found.substitution:
        far = found.occupancy_distance > a.settings.ordering_composition
        sentences.append(
            f"The occupancies of an orbit differ by up to {found.occupancy_distance:.2f}"
            + (", so they share a family but not a composition." if far else ".")
        )
    if found.differs_in_hydrogen:
        return [*sentences, "They differ in hydrogen, which one must hold although its entry lists none."]
    if found.ignored_elements:
        sentences.append(f"Traces of {', '.join(found.ignored_elements)} were left out.")
    if a.crystal.unlocated_hydrogen or b.crystal.unlocated_hydrogen:
        sentences.append("Hydrogen was left out, because it is not located in both.")
    return sentences


def describe_step(evidence: Evidence, mapping: Mapping) -> list[str]:
    """The subgroup, and each orbit that splits or changes its elements."""
    sentences = []
    if evidence.subgroup_kind and evidence.subgroup_index != 1:
        sentences.append(
            f"{symbol(mapping.child.space_group)} is a {_KINDS[evidence.subgroup_kind]} subgroup of "
            f"index {evidence.subgroup_index} of {symbol(mapping.parent.space_group)}, "
            f"with basis and origin {evidence.transformation.text}."
        )
    sentences += [_split(split) for split in evidence.splitting if _changes(split)]
    return sentences


def _headline(found: Relationship, first: str, second: str) -> str:
    evidence, mapping = found.evidence, found.mapping
    child, parent = (second, first) if found.descent == "reference_from_query" else (first, second)
    if found.relation == "same":
        lower, upper = mapping.child.space_group, mapping.parent.space_group
        text = f"{first} and {second} are the same phase."
        if without_hand(lower) != without_hand(upper):
            return f"{text} {child[0]} reaches {symbol(upper)} when it is symmetrised a little."
        return text if lower == upper else f"{text} They are mirror images."
    if found.substitution:
        return f"{first} is {second} with {describe_substitution(found.substitution)}."
    if found.descent == "shared_parent":
        kind = "ordered" if found.via.ordered else "disordered"
        return (
            f"{first} and {second} both descend from the {kind} parent {found.via} "
            f"({symbol(found.via.space_group)}): the two idealised parents map onto each other. For A:"
        )
    if not found.direct:
        return (
            f"{child} has an idealised parent with the structure of {parent}, but does not map onto that "
            "entry itself within the limits. Against its own idealised parent:"
        )
    if evidence.subgroup_index is None:
        return f"{first} and {second} share one framework, but neither's space group holds the other's."
    if mapping.adds_vacancies and mapping.parent.crystal.ordered:
        return f"{child} is {parent} with vacancies."
    if _orders(evidence) and mapping.rule is DESCENT:
        return f"{child} is an ordering of {parent}."
    if evidence.subgroup_index > 1 and not _orders(evidence):
        return f"{child} is a displacive distortion of {parent}: no site changes its elements."
    return f"{first} and {second} have one framework and differ in their site occupancies."


def _orders(evidence: Evidence) -> bool:
    return any(part.species != split.species for split in evidence.splitting for part in split.parts)


def _changes(split: OrbitSplit) -> bool:
    return len(split.parts) > 1 or split.parts[0].species != split.species


def _split(split: OrbitSplit) -> str:
    parts = [f"{part.wyckoff} ({part.species})" if part.wyckoff else "vacancies" for part in split.parts]
    counted = [
        f"{parts.count(part)} × {part}" if parts.count(part) > 1 else part for part in dict.fromkeys(parts)
    ]
    listed = ", ".join(counted[:_MOST_PARTS]) + (", ..." if len(counted) > _MOST_PARTS else "")
    return (
        f"Site {split.wyckoff} ({split.species}) {'splits into' if len(parts) > 1 else 'becomes'} {listed}."
    )


def _why_not(a: Sequence[Labelled], b: Sequence[Labelled]) -> str:
    """It names the limits, and does not say that the change would be reconstructive: that was not shown."""
    names, settings = f"{name_of('A', a[0])} and {name_of('B', b[0])}", a[0].settings
    pair = next((comparable(x, y) for x in a for y in b if x.system == y.system), None)
    if pair is None:
        unlocated = a[0].crystal.unlocated_hydrogen or b[0].crystal.unlocated_hydrogen
        note = " Hydrogen counts even where it is not located." if unlocated else ""
        systems = f"{a[0].system}; {b[0].system}"
        return f"{names} have different elements ({systems}), and B is no end member of A.{note}"
    limits = link_limits(settings)
    text = (
        f"{names} are not related within the limits: neither maps onto the other as a subgroup with its "
        f"bonds kept, shifts up to {limits.shift:g} Å, strain up to {limits.strain:.0%} and volumes up to "
        f"{limits.volume_ratio:g} times apart."
    )
    for child, parent in (pair, pair[::-1]):
        if mapping := find_mapping(child.cell, parent.cell, DESCENT, limits._replace(volume_ratio=10)):
            ratio = child.cell.volume / parent.cell.volume / mapping.multiple
            if (ratio := max(ratio, 1 / ratio)) > limits.volume_ratio:
                return f"{text} Only the volumes keep them apart, which differ by a factor of {ratio:.2f}."
    if pair[0].label == pair[1].label:
        return f"{text} They share the label {pair[0].label}, but their atoms do not coincide within those."
    for place, _ in shared_signatures(*pair):
        label = label_at(pair[0], place)
        if place and not is_tenable(pair[0], place - 1):
            return f"{text} Both have the parent label {label}, but it mixes elements that do not mix."
        return f"{text} Both have the parent label {label}, but do not both map onto one structure with it."
    return f"{text} No common parent was found."
