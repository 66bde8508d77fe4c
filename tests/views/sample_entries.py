"""A few structures whose families are known, some under names that are also markup."""

import csv
from pathlib import Path

from crystalkin.schema.rows import Family, FamilyEdge, FamilyNode

EXAMPLES = Path(__file__).parents[2] / "examples"

ODD_ID = """</script><img src=x onerror=alert(1)>&"' $\\frac$ {{7*7}} 晶"""
ODD_DATASET = "<i>set&amp;"
CITATION = "<script>alert(2)</script>"


def cif(group, a, c, *sites, extra=""):
    """For a tetragonal or cubic cell. A site is an element, its position and its occupancy."""
    cell = zip(("length_a", "length_b", "length_c"), (a, a, c), strict=True)
    return "\n".join(
        [
            f"data_made\n{extra}\n_space_group_name_H-M_alt '{group}'",
            *(f"_cell_{name} {value}" for name, value in cell),
            *(f"_cell_angle_{name} 90" for name in ("alpha", "beta", "gamma")),
            "loop_",
            *(f"_atom_site_{name}" for name in ("label", "fract_x", "fract_y", "fract_z", "occupancy")),
            *sites,
            "",
        ]
    )


CRTAO4 = cif(
    "P 42/m n m",
    4.642,
    3.020,
    *("Cr 0 0 0 0.5", "Ta 0 0 0 0.5", "O 0.303 0.303 0 1"),
    extra=f"_journal_name_full '{CITATION}'\n_journal_year 2000",
)
ALLOY = cif("I m -3 m", 3.0, 3.0, "Cu 0 0 0 0.5", "Pt 0 0 0 0.5")
"""It teaches that Cu and Pt share sites, and is no relative of an ordering of the face-centred alloy."""
WUSTITE = cif("F m -3 m", 4.3, 4.3, "Fe 0 0 0 0.9", "O 0.5 0.5 0.5 1")


def write_references(folder):
    texts = {name: (EXAMPLES / f"{name}.cif").read_text() for name in ("Cu2GeS3-Imm2", "Cu2GeS3-Cc")}
    texts |= {"CrTaO4": CRTAO4, "alloy": ALLOY, "wustite": WUSTITE}
    texts[ODD_ID] = (EXAMPLES / "rutile.cif").read_text()
    with (folder / "references.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "cif"), *texts.items()])
    return folder / "references.csv"


def family(phases, steps):
    """From (space group, label, ids) for each phase, and (parent, child, kind, index) by position.

    The last phase is the query.
    """
    nodes = [
        FamilyNode(
            key=f"key{number}",
            label=label,
            space_group=group,
            ordered="+" not in label,
            inferred=not ids,
            structures=ids,
            query=number == len(phases) - 1,
        )
        for number, (group, label, ids) in enumerate(phases)
    ]
    edges = [
        FamilyEdge(
            parent=nodes[parent].label,
            child=nodes[child].label,
            parent_key=nodes[parent].key,
            child_key=nodes[child].key,
            subgroup_kind=kind,
            subgroup_index=index,
        )
        for parent, child, kind, index in steps
    ]
    return Family(nodes=nodes, edges=edges)
