"""What a page shows of one step: evidence, subgroups, cells and powder patterns. It runs in a worker."""

from collections.abc import Callable
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.lineage.evidence import evidence_of
from crystalkin.lineage.subgroup_chain import SubgroupStep, chain_of
from crystalkin.queries.diffraction import Experiment, diffraction_of
from crystalkin.queries.steps import Step
from crystalkin.readers import Record
from crystalkin.schema.rows import Link
from crystalkin.views.explorer.unit_cells import Cell, cells_of

FindStep = Callable[[], Step | None]


class Panel(NamedTuple):
    cells: list[Cell]
    evidence: Link | None = None
    """Its label is the parent's."""
    chain: list[SubgroupStep] | None = None
    advice: str | None = None
    """On diffraction. None if there are no patterns to draw."""
    fault: str | None = None


def panel_of(drawn: list[Record | None], find_step: FindStep | None, settings: Settings) -> Panel:
    """`drawn` has the structures whose cells are shown. None stands for the step's idealised parent."""
    step = find_step() if find_step else None
    crystals = [record.read().crystal if record else step and step.mapping.parent.crystal for record in drawn]
    shown = [crystal for crystal in crystals if crystal]
    if step is None:
        return Panel(cells_of(shown, settings))
    parent = step.mapping.parent.setting.label
    evidence = Link(
        id=step.parent or "",
        label=str(parent),
        ignored_elements=list(step.ignored_elements),
        **evidence_of(step.mapping).values(),
    )
    aligned = (drawn[0] and drawn[0].id) == step.parent
    panel = Panel(
        cells_of(shown, settings, evidence.transformation if aligned else None),
        evidence,
        chain_of(step.mapping),
    )
    try:
        return panel._replace(advice=diffraction_of(step, Experiment()).advice)
    except QueryError as error:
        return panel._replace(fault=str(error))


def patterns_of(find_step: FindStep, experiment: Experiment, format: str, narrow: bool) -> bytes:
    from crystalkin.views.patterns import patterns_bytes

    step = find_step()
    if step is None:
        raise QueryError("These two structures do not map onto each other, so their lines cannot be paired.")
    return patterns_bytes(diffraction_of(step, experiment), format, narrow=narrow)
