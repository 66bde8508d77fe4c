"""A crowded chemical system is linked in turns, and later only where it has changed."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from crystalkin.ingest import link_turns
from crystalkin.ingest.linking import CROWDED
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage import mapping_search
from crystalkin.lineage.known_mappings import KnownMappings, Turn, Unfinished
from crystalkin.lineage.phases import link_system
from crystalkin.store.session import Session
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
        monkeypatch.setattr("crystalkin.schema.graph.LARGE_CHANGE", 100)
        monkeypatch.setattr(link_turns, "_PART", 4)
        monkeypatch.setattr(link_turns, "TURN_SECONDS", 0.03)
        kb.ingest(
            dict(list(entries.items())[2:]), "made", "experimental", progress=lambda s, _: stages.add(s)
        )
        kb.ingest(entries, "made", "experimental")
        ours, theirs = contents(kb), contents(fresh)
    assert "mapping Mg-Ni-O" in stages and ours["ChemicalSystem"][0]["mapped"]
    assert ours == theirs


@pytest.mark.parametrize("parts", [1, 3])
def test_turns_of_any_length_add_up_to_the_same_lineage(parts):
    members = {key: label_crystal(crystal) for key, crystal in orderings(8).items()}
    at_once = link_system(members, known=(whole := KnownMappings()))
    answers, rounds, linked = {}, 0, None
    while linked is None:
        turns = [KnownMappings(dict(answers), Turn(part, parts, seconds=0.002)) for part in range(parts)]
        for known in turns:
            with suppress(Unfinished):
                linked, asked = link_system(members, known=known), known.asked
            answers |= known.new
        rounds += 1
    assert rounds > 2 and linked.descents == at_once.descents and asked == whole.asked


def test_one_more_entry_rewrites_few_phases_and_one_less_undoes_it(open_kb, tmp_path, monkeypatch):
    *stored, last = orderings(20).items()
    written, apply = Counter(), Session.apply

    def counted(session, change, revision):
        written.update({name: len(rows) for name, rows in change.added.items()})
        apply(session, change, revision)

    with open_kb(tmp_path / "crowded.db") as kb:
        kb.ingest(dict(stored), "made", "experimental")
        before = contents(kb)
        monkeypatch.setattr(Session, "apply", counted)
        kb.ingest(dict([last]), "more", "experimental")
        for table in ("Phase", "HAS_TYPE", "DESCENDS_FROM"):
            assert 0 < 3 * written[table] < len(before[table])
        kb.remove("more")
        assert contents(kb) == before
