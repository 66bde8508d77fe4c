"""The result of `diffraction`. Intensities are in per cent of the strongest line, and angles in degrees."""

from typing import Literal

from crystalkin.schema.rows import Row


class Reflection(Row):
    """A powder line of the child."""

    hkl: list[int]
    """In the child's standard cell. Where reflections coincide, that of the strongest."""
    d: float
    """Å."""
    two_theta: float
    child: float
    parent: float | None
    """With the parent's cell strained to fit the child's, so that the two compare line by line."""
    superlattice: bool
    """The parent has no such reflection."""


class ParentReflection(Row):
    """A powder line of the parent, in its own cell."""

    hkl: list[int]
    d: float
    two_theta: float
    intensity: float


class StrongestSuperlattice(Row):
    """0 if there is none. Null with no parent, or if an element's scattering is not tabulated."""

    xray: float | None
    neutron: float | None


class Scatterer(Row):
    id: str
    """For an idealised parent, its label."""
    formula: str
    label: str
    predicted: bool = False


class CheckedLine(Row):
    hkl: list[int]
    two_theta: float
    expected: float
    observed: float
    uncertainty: float


class Measurement(Row):
    """What a measured pattern has at the strongest superlattice lines."""

    source: str
    superlattice: Literal["present", "weakened", "absent", "undecided"]
    lines: list[CheckedLine]
    summary: str


class Diffraction(Row):
    child: Scatterer
    parent: Scatterer | None
    ignored_elements: list[str]
    """Traces or hydrogen that were left out of the patterns, as they are from the mapping."""
    radiation: Literal["xray", "neutron"]
    wavelength: float
    """Å."""
    advice: str
    """Which experiment can tell the two apart."""
    strongest_superlattice: StrongestSuperlattice
    measured: Measurement | None = None
    reflections: list[Reflection]
    parent_reflections: list[ParentReflection]
