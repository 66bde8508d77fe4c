"""Group-subgroup polymorphs: ordered members of one family with the same formula."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Rule
from crystalkin.crystal.structure import formula_of, system_of
from crystalkin.queries.formulas import parse_formula
from crystalkin.queries.library import library
from crystalkin.queries.references import check_datasets
from crystalkin.schema.graph import Values
from crystalkin.schema.rows import Polymorph, PolymorphShare, Rows
from crystalkin.store.protocol import Reader, check_linked, lookup, read_datasets


def find_polymorphs(
    reader: Reader, formula: str | None, rule: Rule, against: Sequence[str]
) -> tuple[Rows[Polymorph], PolymorphShare]:
    """One row for each pair of phases, or under the paper's rule of labels, by their nearest parent."""
    stored = _stored_formula(formula) if formula else ""
    datasets = read_datasets(reader)
    check_datasets(against, datasets)
    chosen = against or [name for name, row in datasets.items() if row["complete"]]

    if rule == "geometry":
        check_linked(reader, [system_of(parse_formula(formula) or ())] if formula else reader.unlinked)

    forms: dict[tuple[str, str], list[Values]] = defaultdict(list)
    entries = reader.rows(lookup("ordered_entries"), formula=stored)
    for row in sorted(entries, key=lambda row: (row["id"], row["dataset"])):
        if row["dataset"] in chosen:
            forms[row["formula"], row["label" if rule == "paper" else "phase"]].append(row)

    pairs: dict[tuple[str, ...], Polymorph] = {}
    links = reader.rows(
        library()["paper_polymorphs" if rule == "paper" else "polymorphs"].text, formula=stored
    )
    # A descent with no subgroup index counts as the furthest.
    for link in sorted(links, key=lambda link: (not link["descent"], link["steps"] or math.inf, link["via"])):
        a, b = (forms.get((link["formula"], link[side])) for side in ("a_key", "b_key"))
        pair = (link["formula"], *sorted((link["a_key"], link["b_key"])))
        if a and b and pair not in pairs:
            if not link["descent"] and b[0]["id"] < a[0]["id"]:  # Siblings come in the order of their ids.
                a, b = b, a
            pairs[pair] = Polymorph(
                formula=link["formula"],
                a=a[0]["id"],
                b=b[0]["id"],
                via=link["via"],
                subgroup_index=link["steps"] if link["descent"] else None,
                a_label=a[0]["label"],
                b_label=b[0]["label"],
                a_entries=[row["id"] for row in a],
                b_entries=[row["id"] for row in b],
                a_name=a[0]["name"],
                b_name=b[0]["name"],
                a_citation=a[0]["citation"],
                b_citation=b[0]["citation"],
            )

    counts = Counter(formula for formula, _ in forms)
    polymorphic = sum(count > 1 for count in counts.values())
    related = len({formula for formula, *_ in pairs})
    share = PolymorphShare(
        compositions=len(counts),
        polymorphic=polymorphic,
        related=related,
        share=related / polymorphic if polymorphic else None,
    )
    return Rows(row for _, row in sorted(pairs.items())), share


def _stored_formula(text: str) -> str:
    composition = parse_formula(text)
    if composition is None:
        raise QueryError(f"{text[:100]!r} is not a formula such as Cu2GeS3")
    return formula_of(composition)
