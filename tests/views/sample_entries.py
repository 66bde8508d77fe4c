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


def spinel(iron, a):
    credits = "_chemical_name_mineral Hercynite\n_publ_author_name 'Author A'\n_journal_year 2001"
    credits += "\n_journal_name_full 'Journal of Tests'\n_journal_paper_doi 10.1000/spinel"
    sites = f"Fe 0.125 0.125 0.125 {iron}", f"Mg 0.125 0.125 0.125 {1 - iron:g}", "Al 0.5 0.5 0.5 1"
    return cif("F d -3 m :2", a, a, *sites, "O 0.263 0.263 0.263 1", extra=credits)


HERCYNITES = {"test-0000788": spinel(0.25, 8.1), "test-0000789": spinel(0.75, 8.14)}
"""Two entries of one phase, with different occupancies."""
WITH_TRACES = {
    "auricupride": cif("P m -3 m", 3.75, 3.75, "Au 0 0 0 0.98", "Ag 0 0 0 0.02", "Cu 0 0.5 0.5 1"),
    "gold-copper": cif("F m -3 m", 3.76, 3.76, "Au 0 0 0 0.25", "Cu 0 0 0 0.75"),
}
"""The first is an ordering of the second, once its silver is ignored."""
MANY = {f"tungsten-{n:03}": cif("I m -3 m", 3.16, 3.16, "W 0 0 0 1") for n in range(103)}


def write_references(folder):
    texts = {name: (EXAMPLES / f"{name}.cif").read_text() for name in ("Cu2GeS3-Imm2", "Cu2GeS3-Cc")}
    texts |= {"CrTaO4": CRTAO4, "alloy": ALLOY, "wustite": WUSTITE} | HERCYNITES | WITH_TRACES | MANY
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
