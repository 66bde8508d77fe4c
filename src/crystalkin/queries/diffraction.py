"""The row of `diffraction`. This runs in a worker."""

import math
from dataclasses import asdict
from typing import Any, NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import Label
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.powder.advice import advice
from crystalkin.powder.observation import observe
from crystalkin.powder.reflections import RADIATIONS, Descent, Radiation, powder_lines, unknown_scatterers
from crystalkin.queries.label_rows import label_or_raise
from crystalkin.queries.steps import Step, default_parent, step_between, step_from_label
from crystalkin.readers import Record
from crystalkin.readers.powder_pattern import MeasuredPattern
from crystalkin.schema.diffraction_rows import Diffraction

ANODES = {"Cr": 2.2897, "Fe": 1.9360, "Co": 1.7890, "Cu": 1.5406, "Mo": 0.7093, "Ag": 0.5594}
"""The wavelength of each one's Kα1 line, in Å."""


class Experiment(NamedTuple):
    radiation: Radiation = "xray"
    wavelength: float = ANODES["Cu"]
    measured: MeasuredPattern | None = None


def experiment_of(
    radiation: Any, wavelength: float | str, measured: MeasuredPattern | None = None
) -> Experiment:
    """The wavelength is in Å, or names an anode: `Co`, `CoKa` and `Co Kα1` are one."""
    if radiation not in RADIATIONS:
        raise QueryError(f"the radiation must be xray or neutron, not {radiation!r}")
    text = "".join(str(wavelength).split()).lower().replace("α", "a").replace("alpha", "a").replace("-k", "k")
    try:
        length = ANODES.get(text.removesuffix("ka1").removesuffix("ka").capitalize()) or float(text)
    except ValueError:
        length = math.nan
    if not 0 < length < math.inf:
        raise QueryError(f"the wavelength must be in Å, or one of {', '.join(ANODES)}, not {wavelength!r}")
    return Experiment(radiation, length, measured)


def diffract(
    child: Record, parent: Record | Label | SiteSharing, experiment: Experiment, settings: Settings
) -> Diffraction:
    """The parent is a structure, one of the child's parent labels, or the counts to predict one from."""
    if isinstance(parent, SiteSharing):
        _, labelled = label_or_raise(child, settings, "geometry")
        label = default_parent(labelled, parent)
        if label is None:
            return _alone(child.id, labelled.cell, experiment)
        return diffraction_of(step_from_label(child, label, settings), experiment, predicted=True)
    if isinstance(parent, Label):
        return diffraction_of(step_from_label(child, parent, settings), experiment)
    step = step_between(child, parent, settings)
    if step is None:
        raise QueryError(f"{child.id} and {parent.id} are not related; `compare` says what was tried")
    if step.siblings:
        raise QueryError(
            f"neither {child.id} nor {parent.id} descends from the other; for their common parent, "
            f"give '{step.mapping.parent.setting.label}' in place of {parent.id}"
        )
    return diffraction_of(step, experiment)


def diffraction_of(step: Step, experiment: Experiment, *, predicted: bool = False) -> Diffraction:
    child, parent = step.mapping.child, step.mapping.parent
    radiation, wavelength, measured = experiment
    elements = child.crystal.elements + parent.crystal.elements
    lines = {
        each: powder_lines(child, wavelength, each, Descent(parent.crystal, step.mapping.matrix))
        for each in RADIATIONS
        if each == radiation or not unknown_scatterers(elements, each)
    }
    strongest = {
        each: max((line.child for line in found if line.superlattice), default=0)
        for each, found in lines.items()
    }
    hydrogen = "H" in elements or child.crystal.unlocated_hydrogen
    return Diffraction.model_validate(
        {
            "child": _scatterer(step.child, child),
            "parent": _scatterer(step.parent, parent) | {"predicted": predicted},
            "ignored_elements": step.ignored_elements,
            "radiation": radiation,
            "wavelength": wavelength,
            "advice": advice(lines, child.settings, hydrogen=hydrogen),
            "strongest_superlattice": dict.fromkeys(RADIATIONS) | strongest,
            "measured": measured and asdict(observe(measured, lines[radiation], child.settings)),
            "reflections": map(vars, lines[radiation]),
            "parent_reflections": [
                vars(line) | {"intensity": line.child} for line in powder_lines(parent, wavelength, radiation)
            ],
        }
    )


def _alone(id: str, cell: PrimitiveCell, experiment: Experiment) -> Diffraction:
    return Diffraction.model_validate(
        {
            "child": _scatterer(id, cell),
            "parent": None,
            "parent_reflections": [],
            "ignored_elements": [],
            "radiation": experiment.radiation,
            "wavelength": experiment.wavelength,
            "advice": "No parent is known or predicted, so there is no second pattern to tell this one from.",
            "strongest_superlattice": dict.fromkeys(RADIATIONS),
            "reflections": map(vars, powder_lines(cell, experiment.wavelength, experiment.radiation)),
        }
    )


def _scatterer(id: str | None, cell: PrimitiveCell) -> dict[str, Any]:
    label = str(cell.setting.label)
    return {"id": id or label, "formula": cell.crystal.formula, "label": label}
