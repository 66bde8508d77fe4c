"""The family tree as indented text."""

from collections import defaultdict

from crystalkin.labels.groups import point_group_order, symbol
from crystalkin.schema.rows import Family, FamilyEdge, FamilyNode
from crystalkin.views.captions import compound_of, entries_of, printable, short_citation, state_of, step_of

_MOST_ENTRIES = 4


def tree_text(family: Family) -> str:
    """Higher point-group order comes first. A phase with several parents is written out under the first."""
    nodes = {node.key: node for node in family.nodes}
    arrows: dict[str | None, list[tuple[FamilyEdge | None, FamilyNode]]] = defaultdict(list)
    for edge in family.edges:
        arrows[edge.parent_key].append((edge, nodes[edge.child_key]))
    children = {edge.child_key for edge in family.edges}
    arrows[None] = [(None, node) for node in family.nodes if node.key not in children]

    def below(key: str | None, indent: str) -> list[tuple[FamilyEdge | None, FamilyNode, str, bool]]:
        ranked = sorted(
            arrows[key], key=lambda each: (-point_group_order(each[1].space_group), each[1].label)
        )
        return [(edge, node, indent, not n) for n, (edge, node) in enumerate(reversed(ranked))]

    lines: list[str] = []
    written = set()
    stack = below(None, "")
    while stack:
        arrow, node, indent, last = stack.pop()
        branch = f"{'└' if last else '├'}─ {step_of(arrow)} → " if arrow else ""
        head = f"{indent}{branch}{symbol(node.space_group)} ({node.space_group})  {node.label}"
        if lines and not arrow:
            lines.append("")
        if node.key in written:
            lines.append(f"{head}  (see above)")
            continue
        written.add(node.key)
        facts = [head, f"[{state_of(node)}]", compound_of(node), entries_of(node, _MOST_ENTRIES)]
        facts += [short_citation(node.citation), "◀ query" * node.query]
        lines.append(printable("  ".join(filter(None, facts))))
        stack += below(node.key, indent + ("   " if last else "│  ") if arrow else "")
    return "".join(line + "\n" for line in lines)
