"""What a release needs to know of the databases that earlier ones wrote.

An upgrade keeps only what was read from the sources, and works out all the rest anew (`ingest/upgrading.py`).
So a new table, property or setting needs nothing here.
"""

import json
import re

from crystalkin.crystal.settings import Settings
from crystalkin.readers import is_remote
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.species import hydrogen_ratio, parse_formula
from crystalkin.schema.graph import Values

_FORMAT_1_DEFAULTS = {
    "symmetry_tolerance": 0.01,
    "angle_tolerance": 5.0,
    "parent_tolerance": 1.0,
    "ladder": [[0.5, 10.0], [0.2, 5.0]],
    "void_mismatch": 0.12,
    "void_spacing": 0.85,
    "void_merge": 0.6,
    "max_shift": 0.7,
    "max_strain": 0.1,
    "max_volume_ratio": 1.5,
    "max_parent_shift": 1.0,
    "max_parent_strain": 0.25,
    "split_distance": 1.2,
    "same_shift": 0.1,
    "same_strain": 0.03,
    "same_occupancy": 0.05,
    "trace": 0.05,
    "ordering_composition": 0.15,
}
"""Later formats keep their release's defaults in the header."""


def upgraded_settings(header: Values) -> Settings:
    """The settings that the database's maker changed, and this release's defaults for all others."""
    defaults = json.loads(header["defaults"]) if header.get("defaults") else _FORMAT_1_DEFAULTS
    stored = json.loads(header["settings"])
    kept = stored.keys() & Settings.model_fields.keys()
    return Settings.model_validate(
        {name: stored[name] for name in kept if stored[name] != defaults.get(name)}
    )


def stored_coverage(dataset: Values, sources: set[str], systems: set[str]) -> str | None:
    """Format 1 fetched COD, and any service named as a reference, by system, and did not record which.

    So such a dataset answers for the systems of its entries, except those whose deuterides were not sought.
    """
    by_system = sources == {"cod"} or (dataset["kind"] == "unspecified" and is_remote(dataset["name"]))
    if dataset.get("coverage") or not by_system:
        return dataset.get("coverage")
    return Coverage(exact=frozenset(system for system in systems if "H" not in system.split("-"))).to_json()


def stored_doi(structure: Values) -> str | None:
    """Format 1 has it only at the end of the citation."""
    cited = re.search(r"\bdoi:(\S+)$", structure.get("citation") or "")
    return structure.get("doi") or (cited[1] if cited else None)


def states_a_trace_of_hydrogen(structure: Values) -> bool:
    """Format 1 marked even a trace as unlocated hydrogen. Only a column with the formula can still tell."""
    formula = parse_formula(json.loads(structure["properties"]).get("formula", ""))
    return "H" in formula and not hydrogen_ratio(formula)
