"""One sentence on which experiment can tell a child from its parent."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from crystalkin.crystal.settings import Settings
from crystalkin.powder.reflections import Line, Radiation


def name_of(hkl: Sequence[int]) -> str:
    return f"({('' if all(0 <= n <= 9 for n in hkl) else ',').join(map(str, hkl))})"


def per_cent(value: float) -> str:
    return f"{value:.0f}%" if value >= 10 else f"{value:.1f}%" if value >= 1 else f"{value:.2f}%"


def advice(lines: Mapping[Radiation, Sequence[Line]], settings: Settings, *, hydrogen: bool = False) -> str:
    """`lines` lacks a radiation for which the structure cannot be worked out."""
    xray, neutron = (_clearest(lines.get(each, ()), settings) for each in ("xray", "neutron"))
    sample = " of a deuterated sample, whose intensities will differ," if hydrogen else ""
    if xray and xray.child >= settings.visible_line:
        return f"Laboratory X-rays can tell the two apart: only the child has {_described(xray)}."
    if neutron and neutron.child >= settings.visible_line:
        weak = f"reach only {per_cent(xray.child)}" if xray else "cannot be seen"
        return (
            f"Neutrons{sample} are needed: with X-rays the superlattice lines {weak}, "
            f"and with neutrons only the child has {_described(neutron)}."
        )
    faint = max((line.child for line in (xray, neutron) if line), default=0)
    start = (
        f"The superlattice lines reach only {per_cent(faint)}"
        if faint
        else "No superlattice line stands clear of the others"
        if any(line.superlattice for each in lines.values() for line in each)
        else "There is no superlattice line"
    )
    radiations: dict[Radiation, str] = {"xray": "laboratory X-rays", "neutron": "neutrons"}
    for radiation, name in radiations.items():
        changed = max(lines.get(radiation, ()), key=_change, default=None)
        if changed and _change(changed) >= settings.visible_change:
            return (
                f"{start}, but a refinement with {name} can tell the two apart: {name_of(changed.hkl)} at "
                f"{changed.two_theta:.1f}° has {per_cent(changed.child)} in the child and "
                f"{per_cent(changed.parent or 0)} in the parent."
            )
    return (
        f"{start} and the intensities are nearly equal, so routine X-ray and neutron patterns differ only by "
        "any splitting of lines; try synchrotron, electron or single-crystal diffraction."
    )


def _change(line: Line) -> float:
    return abs(line.child - (line.parent or 0))


def _described(line: Line) -> str:
    return f"{name_of(line.hkl)} at {line.two_theta:.1f}°, with {per_cent(line.child)} of the strongest line"


def _clearest(lines: Sequence[Line], settings: Settings) -> Line | None:
    """The strongest superlattice line that no stronger line of the parent hides."""
    angles = [line.two_theta for line in lines]
    for line in sorted((each for each in lines if each.superlattice), key=lambda each: -each.child):
        low, high = (bisect_left(angles, line.two_theta + side * settings.line_width) for side in (-1, 1))
        if sum(other.parent or 0 for other in lines[low:high]) < line.child:
            return line
    return None
