"""The order-(dis)order tree around a phase: all that is connected to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.labels.label import Label
from crystalkin.schema.graph import Values, structure_key
from crystalkin.schema.rows import Family, FamilyEdge, FamilyNode, Subfamily
from crystalkin.store.protocol import Reader, all_rows, check_linked, lookup, no_such_dataset, read_datasets


class PhaseLayer(NamedTuple):
    """The phases of some chemical systems."""

    phases: dict[str, Values]
    descents: list[Values]
    entries: list[Values]
    """Each structure's `key`, `id` and `phase`."""
    hosts: list[Values]
    """The same, for structures that lie here without their trace elements."""


def read_layer(reader: Reader, systems: Collection[str]) -> PhaseLayer:
    check_linked(reader, systems)
    phases, filed = all_rows(reader, "system_phases", systems), all_rows(reader, "system_filed", systems)
    entries, hosts = [row for row in filed if row["own"]], [row for row in filed if not row["own"]]
    descents = all_rows(reader, "system_descents", systems) if len(phases) > 1 else []
    return PhaseLayer({row["key"]: row for row in phases}, descents, entries, hosts)


def family_of_id(reader: Reader, id: str, dataset: str | None) -> Family | None:
    datasets = read_datasets(reader)
    if dataset is not None and dataset not in datasets:
        raise no_such_dataset(dataset, datasets)
    keys = [structure_key(name, id) for name in datasets if dataset in (None, name)]
    families = {}
    for key, rows in reader.each(lookup("structure"), keys).items():
        for row in rows:
            layer = read_layer(reader, list(filter(None, (row["chemical_system"], row["host_system"]))))
            families[row["dataset"]] = family_of_member(layer, key)
    if len({tuple(node.key for node in each.nodes) for each in families.values()}) > 1:
        raise QueryError(f"{id!r} names different structures in {' and '.join(families)}; name the dataset")
    return next(iter(families.values()), None)


def family_of_member(layer: PhaseLayer, key: str) -> Family:
    """A structure with trace elements has its own tree and that of its host. Its own is left out where it
    shows nothing that the host's does not."""
    own, host = ({row["phase"] for row in rows if row["key"] == key} for rows in (layer.entries, layer.hosts))
    if host and _connected(layer.descents, own) == own:
        hosts = _connected(layer.descents, host)
        shown = {row["key"] for row in layer.hosts if row["phase"] in hosts}
        if all(row["key"] in shown for row in layer.entries + layer.hosts if row["phase"] in own):
            return tree(layer, host)
    return tree(layer, own | host)


def family_of_phase(reader: Reader, key: str) -> Family | None:
    systems = [row["system"] for row in all_rows(reader, "phase", [key])]
    return tree(read_layer(reader, systems), {key}) if systems else None


def family_of_label(reader: Reader, label: Label) -> Family:
    """Around the phases with this label or, where it names none, the structures that have it as a parent.

    Frameworks that collide on the label each bring their own tree.
    """
    own, children = (
        {row["key"] for row in all_rows(reader, name, [str(label)])}
        for name in ("label_structures", "label_children")
    )
    holders = all_rows(reader, "structure", own or children)
    layer = read_layer(reader, {label.chemical_system} | {row["chemical_system"] for row in holders})
    named = {key for key, row in layer.phases.items() if row["sword"] == str(label)}
    start = named or {row["phase"] for row in holders}
    if not start:
        raise QueryError(f"no structure in the database has {label} as its label or as a parent")
    return tree(layer, start)


def tree(layer: PhaseLayer, start: Collection[str]) -> Family:
    """Nothing but the `query` mark depends on where it starts."""
    keys = _connected(layer.descents, start)
    structures, with_traces = _ids_by_phase(layer.entries), _ids_by_phase(layer.hosts)
    members = defaultdict(list)
    for row in sorted(layer.entries, key=lambda row: (row["id"] or "", row["key"])):
        if "formula" in row:  # A query that is not stored has only its id.
            members[row["phase"]].append(row)
    nodes = {
        row["key"]: FamilyNode(
            key=row["key"],
            label=row["sword"],
            space_group=row["space_group"],
            ordered=row["ordered"],
            inferred=row["inferred"],
            query=row["key"] in start,
            structures=structures[row["key"]],
            with_traces=with_traces[row["key"]],
            **_credits(members[row["key"]]),
        )
        for row in sorted((layer.phases[key] for key in keys), key=_highest_first)
    }
    place = {key: number for number, key in enumerate(nodes)}
    descents = [row for row in layer.descents if row["from_key"] in keys]
    descents.sort(key=lambda row: (place[row["to_key"]], place[row["from_key"]]))
    edges = [
        FamilyEdge(
            parent=nodes[row["to_key"]].label,
            child=nodes[row["from_key"]].label,
            parent_key=row["to_key"],
            child_key=row["from_key"],
            **{name: row[name] for name in ("subgroup_index", "subgroup_kind", "shift", "strain")},
        )
        for row in descents
        if row["direct"]
    ]
    children = defaultdict(list)
    for row in descents:
        if (child := nodes[row["from_key"]]).ordered and not child.inferred:
            children[row["to_key"]].append(child.label)
    subfamilies = [
        Subfamily(parent=nodes[parent].label, members=members)
        for parent, members in children.items()
        if len(members) > 1
    ]
    return Family(nodes=list(nodes.values()), edges=edges, subfamilies=subfamilies)


def _credits(entries: list[Values]) -> Values:
    """Those of the first entry. If it has no name, one of the same formula may."""
    if not entries:
        return {}
    first = entries[0]
    names = (row["name"] for row in entries if row["name"] and row["formula"] == first["formula"])
    return {key: first[key] for key in ("formula", "citation", "doi")} | {"name": next(names, None)}


def _highest_first(phase: Values) -> tuple[int, str, str]:
    return -phase["space_group"], phase["sword"], phase["key"]


def _ids_by_phase(rows: Iterable[Values]) -> defaultdict[str, list[str]]:
    ids = defaultdict(list)
    for phase, id in sorted({(row["phase"], row["id"]) for row in rows if row["id"] is not None}):
        ids[phase].append(id)
    return ids


def _connected(descents: Iterable[Values], start: Collection[str]) -> set[str]:
    import networkx

    graph = networkx.Graph((row["from_key"], row["to_key"]) for row in descents)
    graph.add_nodes_from(start)
    return set().union(*(networkx.node_connected_component(graph, key) for key in start))
