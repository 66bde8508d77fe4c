"""A crowded chemical system is linked in parts, and later only where it has changed."""

import numpy as np

from crystalkin.ingest import link_turns
from crystalkin.ingest.linking import CROWDED
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage import mapping_search
from crystalkin.lineage.known_mappings import KnownMappings
from crystalkin.lineage.phases import link_system
from tests.crystals import ordering, rock_salt, supercell
from tests.graph.stores import contents


def orderings(count):
    rng, found = np.random.default_rng(0), {}
    for number in range(count):
        share = rng.choice([0.25, 0.5])
        solution = rock_salt({"Mg": share, "Ni": rng.choice([0.5, 1 - share])})
        found[f"child-{number}"] = ordering(supercell(solution, np.diag([1, 1, 1 + number % 2])), rng)
    return found


def test_one_more_entry_maps_little_and_gives_a_fresh_lineage(monkeypatch):
    members = {key: label_crystal(crystal) for key, crystal in orderings(25).items()}
    known, searches, search = KnownMappings(), [], mapping_search.superlattices
    link_system(dict(list(members.items())[:-1]), known=known)
    monkeypatch.setattr(mapping_search, "superlattices", lambda *given: searches.append(1) or search(*given))
    again = link_system(members, known=KnownMappings(known.asked))
    some = len(searches)
    fresh = link_system(members)
    assert again.descents == fresh.descents and 4 * some < len(searches) - some


def test_the_graph_is_the_same_in_parts_in_steps_and_at_once(location, open_kb, tmp_path, monkeypatch):
    entries, stages = orderings(CROWDED + 4), set()
    with open_kb(tmp_path / "fresh.db") as fresh, open_kb(location) as kb:
        fresh.ingest(entries, "made", "experimental")
        monkeypatch.setattr(link_turns, "_PART", 4)
        monkeypatch.setattr(link_turns, "TURN_SECONDS", 0.03)
        kb.ingest(
            dict(list(entries.items())[2:]), "made", "experimental", progress=lambda s, _: stages.add(s)
        )
        kb.ingest(entries, "made", "experimental")
        ours, theirs = contents(kb), contents(fresh)
    assert "mapping Mg-Ni-O" in stages and ours["ChemicalSystem"][0]["mapped"]
    assert ours == theirs
