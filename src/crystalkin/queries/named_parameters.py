"""Put the parameters of a named query as the database writes them, and say when one names nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from crystalkin.crystal.errors import LabelError
from crystalkin.crystal.structure import formula_of, system_of
from crystalkin.labels.label import Label
from crystalkin.queries.entries import suggestions
from crystalkin.queries.formulas import parse_elements, parse_formula, spellings
from crystalkin.queries.search import keys_of_id
from crystalkin.store.protocol import Reader, all_rows, no_such_dataset, read_datasets


class Parameter(NamedTuple):
    value: str
    fault: str | None = None
    """Why no row can have this value."""


def stored_form(reader: Reader, name: str, text: str) -> Parameter:
    """An empty `formula`, `system` or `dataset` stands for all."""
    form = _FORMS.get(name)
    return form(reader, text) if form and (text or name == "entry") else Parameter(text)


def _entry(reader: Reader, text: str) -> Parameter:
    for id in dict.fromkeys((text, text.strip())):
        if keys := keys_of_id(reader, id, list(read_datasets(reader))):
            return Parameter(all_rows(reader, "structure", keys[:1])[0]["id"])
    with suppress(LabelError):
        label = Label.parse(text)
        phases = all_rows(reader, "system_phases", [label.chemical_system])
        known = any(row["sword"] == str(label) for row in phases)
        return Parameter(str(label), None if known else f"no phase has the label {label}")
    return Parameter(text, f"{text[:200]!r} is no stored id or label{suggestions(reader, text)}")


def _system(reader: Reader, text: str) -> Parameter:
    elements = parse_elements(text) or parse_formula(text)
    if not elements:
        return Parameter(text, f"{text[:200]!r} is no chemical system; write one as Cu-Ge-S")
    system = system_of(elements)
    known = all_rows(reader, "system_size", [system])
    return Parameter(system, None if known else f"no structure has just the elements {system}")


def _formula(reader: Reader, text: str) -> Parameter:
    compositions = list(filter(None, map(parse_formula, [text, *spellings(text)])))
    if not compositions:
        return Parameter(text, f"{text[:200]!r} is no formula; write one as Cu2GeS3")
    for composition in compositions:
        stored = {row["formula"] for row in all_rows(reader, "system_entries", [system_of(composition)])}
        for formula in (text, formula_of(composition)):
            if formula in stored:
                return Parameter(formula)
    return Parameter(text, f"no structure has the formula {formula_of(compositions[0])}")


def _dataset(reader: Reader, text: str) -> Parameter:
    if text not in (datasets := read_datasets(reader)):
        raise no_such_dataset(text, datasets)
    return Parameter(text)


_FORMS: dict[str, Callable[[Reader, str], Parameter]] = {
    "entry": _entry,
    "system": _system,
    "formula": _formula,
    "dataset": _dataset,
}
