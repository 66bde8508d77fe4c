"""Compare two structures, and say in words how they are related or why they are not."""

from collections.abc import Sequence

from crystalkin.crystal.settings import Settings
from crystalkin.labels.groups import symbol, without_hand
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import link_limits
from crystalkin.lineage.evidence import Evidence, OrbitSplit
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.kinship import Tie, shared_positions
from crystalkin.lineage.relations import Relative, System, relatives

_KINDS = {"t": "translationengleiche (t)", "k": "klassengleiche (k)", "general": "general"}
_MOST_PARTS = 8


def compare_specimens(
    a: Sequence[Labelled], b: Sequence[Labelled], settings: Settings
) -> tuple[Relative | None, str]:
    """B as a relative of A, if it is one, and the explanation."""
    relative = _relative(a, b, settings)
    if relative is None and (converse := _relative(b, a, settings)):
        # Only sameness is one-sided: a noisy copy symmetrises to its original, and not the other way.
        tie = Tie("reference_from_query", converse.via, converse.tie.mapping)
        relative = Relative(
            "",
            converse.relation,
            converse.polymorph,
            converse.ignored_elements,
            converse.composition_distance,
            tie,
        )
    if relative is None:
        return None, _why_not(a, b, settings)
    return relative, " ".join(_explain(relative, a[0], b[0], settings))


def _relative(a: Sequence[Labelled], b: Sequence[Labelled], settings: Settings) -> Relative | None:
    found = relatives(a, {each.system: System({"": {"": each}}, {}) for each in b}, settings)
    return found[0] if found else None


def _name(letter: str, specimen: Labelled) -> str:
    return f"{letter} ({specimen.crystal.formula}, {symbol(specimen.label.space_group)})"


def _explain(relative: Relative, a: Labelled, b: Labelled, settings: Settings) -> list[str]:
    evidence, first, second = relative.evidence, _name("A", a), _name("B", b)
    child, parent = (second, first) if relative.descent == "reference_from_query" else (first, second)
    mapping = relative.tie.mapping
    lower, upper = mapping.large.setting.label, mapping.small.setting.label
    if relative.relation == "same":
        sentences = [f"{first} and {second} are the same phase."]
        if lower.space_group != upper.space_group:
            mirrored = without_hand(lower.space_group) == without_hand(upper.space_group)
            near = f"A reaches {symbol(upper.space_group)} when symmetrised by up to {settings.same_shift} Å."
            sentences.append("They are mirror images." if mirrored else near)
    elif relative.descent == "shared_parent":
        kind = "ordered" if relative.via.ordered else "disordered"
        sentences = [
            f"{first} and {second} both descend from the {kind} parent {relative.via} "
            f"({symbol(relative.via.space_group)}): the two idealised parents map onto each other. For A:"
        ]
    elif evidence.subgroup_index is None:
        sentences = [
            f"{first} and {second} share one framework, but neither's space group holds the other's."
        ]
    elif not mapping.within(link_limits(settings)):
        sentences = [
            f"{child} has the structure type of {parent}, but lies too far from it to count as its "
            "ordering. Against its own idealised parent:"
        ]
    elif _orders(evidence):
        sentences = [f"{child} is an ordering of {parent}."]
    elif evidence.subgroup_index > 1:
        sentences = [f"{child} is a displacive distortion of {parent}: no site changes its elements."]
    else:
        sentences = [f"{first} and {second} have one structure and differ in their site occupancies."]

    if relative.relation != "same":
        if evidence.subgroup_kind and evidence.subgroup_index != 1:
            sentences.append(
                f"{symbol(lower.space_group)} is a {_KINDS[evidence.subgroup_kind]} subgroup of index "
                f"{evidence.subgroup_index} of {symbol(upper.space_group)}, "
                f"with basis and origin {evidence.transformation.text}."
            )
        sentences += [_split(split) for split in evidence.splitting if _changes(split)]
    sentences.append(
        f"Atoms move by at most {evidence.shift:.2f} Å, and the strain is {evidence.strain:.1%}."
    )
    if relative.composition_distance >= 0.0005:
        far = relative.composition_distance > settings.ordering_composition
        sentences.append(
            f"The composition distance is {relative.composition_distance:.3f}"
            + (", so they share a family but not a stoichiometry." if far else ".")
        )
    if relative.ignored_elements:
        sentences.append(f"Traces of {', '.join(relative.ignored_elements)} were left out.")
    if a.crystal.unlocated_hydrogen or b.crystal.unlocated_hydrogen:
        sentences.append("Hydrogen was left out, because it is not located in both.")
    return sentences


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


def _why_not(a: Sequence[Labelled], b: Sequence[Labelled], settings: Settings) -> str:
    names = f"{_name('A', a[0])} and {_name('B', b[0])}"
    pair = next((comparable(x, y, settings) for x in a for y in b if x.system == y.system), None)
    if pair is None:
        unlocated = a[0].crystal.unlocated_hydrogen or b[0].crystal.unlocated_hydrogen
        note = " Hydrogen counts even where it is not located." if unlocated else ""
        return f"{names} have different elements ({a[0].system}; {b[0].system}), and are no kin.{note}"
    text = (
        f"{names} are not related: neither maps onto the other with shifts up to {settings.max_shift} Å "
        f"and strain up to {settings.max_strain:.0%}"
    )
    labels = [pair[0].label, *(parent.label for parent in pair[0].parents)]
    shared = [pair[0].label] * (pair[0].label == pair[1].label) + [
        labels[i] for i, _ in shared_positions(*pair)
    ]
    if shared:
        return f"{text}. They share the label {shared[0]}, but that is a collision: the frameworks differ."
    return f"{text}, and they share no parent. A change from one to the other would be reconstructive."
