"""Find stored structures from whatever a user types: an id, a label, elements, a formula or a name."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from crystalkin.crystal.errors import LabelError
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.label import Label
from crystalkin.queries.formulas import Series, merged, parse_elements, parse_formula, parse_series, spellings
from crystalkin.schema.graph import Values, structure_key
from crystalkin.store.protocol import Reader, all_rows, lookup, read_datasets

_LONGEST_PATTERN = 200  # Characters of text. Anything longer is no name, and only matches a whole id.
_MOST_WORDS = 8
_FEW_SYSTEMS = 50  # More are quicker to read in one scan than by their index.
_ON_SERIES = 0.02  # The composition distance within which a formula is one of a series.


def find_keys(reader: Reader, text: str) -> list[str]:
    """Of every structure that the text may mean, the best first."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).strip()
    return list(dict.fromkeys(_candidates(reader, text))) if text else []


def keys_of_id(reader: Reader, id: str, datasets: list[str]) -> list[str]:
    """Exactly this id in these datasets, or else exactly this key, which is `dataset/id`."""
    id = id.encode(errors="replace").decode()
    found = reader.each(lookup("structure"), [*(structure_key(name, id) for name in datasets), id])
    keys = [key for key, rows in found.items() if rows and rows[0]["dataset"] in datasets]
    return [key for key in keys if key != id] or keys


def _candidates(reader: Reader, text: str) -> Iterator[str]:
    yield from keys_of_id(reader, text, list(read_datasets(reader)))
    with suppress(LabelError):
        label = str(Label.parse(text))
        for name in ("label_structures", "label_children"):
            yield from sorted(row["key"] for row in all_rows(reader, name, [label]))
    words = re.findall(r"[^\W\d_]+|\d+", text.lower())[: _MOST_WORDS + 1]
    short = 0 < len(words) <= _MOST_WORDS and len(text) <= _LONGEST_PATTERN
    if short and any(map(str.isdigit, words)):
        # The end of the key, so that `AMCSD 789`, `0000789` and `amcsd-0000789` are one id.
        parts = [f"0*{word.lstrip('0')}" if word.isdigit() else _any_accents(word) for word in words]
        yield from (ids := _matching(reader, "keys_like", f"(.*[^a-z0-9])?{'[^a-z0-9]*'.join(parts)}"))
        if ids and " " in text:  # Its words are no parts of other ids.
            return
    if short:
        yield from _matching(reader, "names_like", _any_accents(text))
    chemistry = list(_by_chemistry(reader, text))
    yield from chemistry
    # A few letters that name elements, such as `S` or `Cu Ge`, are also part of every other word.
    if short and not (chemistry and (len(text) < 3 or parse_elements(text))):
        found = [_with_word(reader, word) for word in text.split()[:_MOST_WORDS]]
        common = set(found[0]).intersection(*found[1:])
        yield from (key for key in found[0] if key in common)


def _matching(reader: Reader, name: str, pattern: str) -> list[str]:
    return [row["key"] for row in reader.rows(lookup(name), pattern=f"(?s){pattern}")]


def _with_word(reader: Reader, word: str) -> list[str]:
    part = _any_accents(word)
    rows = reader.rows(lookup("words_like"), pattern=f"(?s).*{part}.*", in_values=f'(?s).*": "[^"]*{part}.*')
    return [row["key"] for row in rows]


def _plain(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(c))


@cache
def _accented() -> dict[str, str]:
    """Each plain letter's accented forms in the Latin alphabets."""
    forms = defaultdict(str, {"o": "ø", "l": "ł", "d": "đ"})
    for letter in map(chr, range(0xE0, 0x250)):
        if letter.islower() and _plain(letter) in string.ascii_lowercase:
            forms[_plain(letter)] += letter
    return dict(forms)


def _any_accents(text: str) -> str:
    """A pattern for both engines, by which `wüstite` and `wustite` find each other, and `wuestite`."""
    text = text.lower().translate(str.maketrans("øłđ", "old"))
    pieces = []
    for piece in re.findall(r"[aou]e|.", text, re.DOTALL):
        letter = _plain(piece)[:1]
        if letter in _accented():
            umlaut = piece[1:] or piece in "äöü"
            pieces.append(f"[{letter}{_accented()[letter]}]" + ("[eéèë]?" if umlaut else ""))
        else:
            pieces.append(piece if piece.isalnum() else f"\\x{{{ord(piece):x}}}")
    return "".join(pieces)


def _by_chemistry(reader: Reader, text: str) -> Iterator[str]:
    """By a list of elements, or else by a formula as it is written, or else with other capitals."""
    elements, written, others = parse_elements(text), parse_series(text), spellings(text)
    if not (elements or written or others):
        return
    systems = {row["name"]: set(row["name"].split("-")) for row in reader.rows(lookup("systems"))}
    found = _of_series(reader, written, systems) if written and written.composition.keys() != elements else []
    if not found and elements:
        rows = _entries(reader, [name for name, held in systems.items() if elements <= held])
        rows.sort(key=lambda row: (row["system"].count("-"), row["system"], row["formula"], row["key"]))
        yield from (row["key"] for row in rows)
    elif not found:
        found = [
            each for s in filter(None, map(parse_series, others)) for each in _of_series(reader, s, systems)
        ]
    yield from (key for *_, key in sorted(found))


def _of_series(reader: Reader, series: Series, systems: dict[str, set[str]]) -> list[tuple[float, int, str]]:
    """The whole chemical system, and the end members that lack some of its elements, each with its rank."""
    named = series.composition.keys() | series.stand_ins.keys()
    wanted = [
        name
        for name, held in systems.items()
        if held <= named and {series.stand_ins.get(each, each) for each in held} == series.composition.keys()
    ]
    ranked = []
    for row in _entries(reader, wanted):
        distance = _distance(
            series.composition, merged(parse_formula(row["formula"]) or {}, series.stand_ins)
        )
        on_series = bool(series.stand_ins) and distance <= _ON_SERIES
        lacking = len(named - systems[row["system"]])
        if on_series or not lacking:
            ranked.append((0 if on_series else distance, lacking, row["key"]))
    return ranked


def _entries(reader: Reader, systems: list[str]) -> list[Values]:
    if len(systems) > _FEW_SYSTEMS:
        wanted = set(systems)
        return [row for row in reader.rows(lookup("formulas")) if row["system"] in wanted]
    found = reader.each(lookup("system_entries"), systems)
    return [row | {"system": system} for system, rows in found.items() for row in rows]


def _distance(*compositions: dict[str, float]) -> float:
    fractions = ({element: n / sum(each.values()) for element, n in each.items()} for each in compositions)
    return round(composition_distance(*fractions), 9)
