"""Whether a measured pattern has the superlattice lines of a child.

Peak areas above a running median are compared with the calculated lines, after the scale of the cell and of
the intensities have been fitted to the lines that child and parent share. It is a first look, and no
substitute for a Rietveld refinement.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.settings import Settings
from crystalkin.powder.advice import name_of, per_cent
from crystalkin.powder.reflections import MAX_TWO_THETA, Line
from crystalkin.readers.powder_pattern import MeasuredPattern

Finding = Literal["present", "weakened", "absent", "undecided"]

_BACKGROUND_WIDTH = 4.0  # Degrees. Many times a peak's width, and less than an amorphous hump's.
_SIGNIFICANT = 3.0  # Standard uncertainties.
_LINES_CHECKED = 3


@dataclass(frozen=True)
class CheckedLine:
    hkl: tuple[int, int, int]
    two_theta: float
    expected: float
    """Per cent of the strongest line, with any other lines of the child under the same peak."""
    observed: float
    uncertainty: float


@dataclass(frozen=True)
class Observation:
    source: str
    superlattice: Finding
    lines: list[CheckedLine]
    summary: str


class _Peaks(NamedTuple):
    """A pattern without its background."""

    angles: Floats
    net: Floats
    areas: Floats
    """Of each point."""
    width: float
    """Degrees. The full width of the highest peak at half its height."""

    def near(self, centres: Floats, margin: float = 0) -> NDArray[np.bool_]:
        """The points under peaks at these angles. The offset of Kα2, or by strain, grows as tan θ."""
        reach = self.width + margin + np.degrees(0.005 * np.tan(np.radians(centres / 2)))
        edges = np.zeros(len(self.angles) + 1, dtype=int)
        np.add.at(edges, np.searchsorted(self.angles, centres - reach), 1)
        np.add.at(edges, np.searchsorted(self.angles, centres + reach), -1)
        return edges.cumsum()[:-1] > 0


def above_background(pattern: MeasuredPattern) -> Floats:
    from scipy.ndimage import median_filter

    points = min(_BACKGROUND_WIDTH / float(np.median(np.diff(pattern.two_theta))), len(pattern.counts))
    return pattern.counts - median_filter(pattern.counts, int(points) | 1, mode="reflect")


def observe(pattern: MeasuredPattern, lines: list[Line], settings: Settings) -> Observation:
    def undecided(cause: str) -> Observation:
        return Observation(pattern.name, "undecided", [], f"{pattern.name} cannot decide: {cause}.")

    peaks = _peaks_of(pattern)
    heights, superlattice = np.array([(line.child, line.superlattice) for line in lines]).T
    angles = _fitted_angles(peaks, np.array([line.two_theta for line in lines]), heights, settings)
    inside = (angles > peaks.angles[0] + peaks.width) & (angles < peaks.angles[-1] - peaks.width)
    shared = inside & (superlattice == 0) & (heights >= settings.visible_line)
    under_shared = peaks.near(angles[shared])
    if not _has_main_lines(peaks, angles[shared], heights[shared], angles[inside & (heights > 0)]):
        return undecided("its peaks are not the main lines of this structure; check the wavelength")
    scale = (
        heights[np.interp(angles, peaks.angles, under_shared, 0, 0) > 0.5].sum()
        / peaks.areas[under_shared].sum()
    )

    checked: list[CheckedLine] = []
    taken = under_shared.copy()
    for n in np.argsort(-heights):
        if len(checked) == _LINES_CHECKED:
            break
        window = peaks.near(angles[[n]]) if superlattice[n] and inside[n] else None
        if window is None or window.sum() < 2 or (window & taken).any():
            continue
        taken |= window
        low, high = peaks.angles[window][[0, -1]]
        expected = heights[(angles >= low) & (angles <= high) & (superlattice == 1)].sum()
        observed = scale * peaks.areas[window].sum()
        # A floor for a pattern without noise, such as a simulated one.
        uncertainty = max(scale * _uncertainty(peaks, window), 0.01)
        values = (round(float(each), 2) for each in (expected, observed, uncertainty))
        checked.append(CheckedLine(lines[n].hkl, lines[n].two_theta, *values))
    if not checked:
        return undecided("no superlattice line lies in its range and clear of the main lines")
    finding = _finding(checked)
    return Observation(pattern.name, finding, checked, _summary(pattern.name, finding, checked))


def _peaks_of(pattern: MeasuredPattern) -> _Peaks:
    from scipy.signal import peak_widths

    net, steps = above_background(pattern), np.gradient(pattern.two_theta)
    top = int(net.argmax())
    points = peak_widths(net, [top])[0][0] if 0 < top < len(net) - 1 else 0
    return _Peaks(pattern.two_theta, net, net * steps, float(max(points, 2) * steps[top]))


def _fitted_angles(peaks: _Peaks, angles: Floats, heights: Floats, settings: Settings) -> Floats:
    """The lines' angles once the cell is scaled, alike along each axis, to meet the peaks best."""
    scales = 1 + np.linspace(-1, 1, 601)[:, None] * settings.measured_strain
    strongest = np.argsort(-heights)[:30]

    def moved(angles: Floats, scale: Floats) -> Floats:
        return 2 * np.degrees(np.arcsin(np.minimum(np.sin(np.radians(angles / 2)) / scale, 1)))

    overlap = np.interp(moved(angles[strongest], scales), peaks.angles, peaks.net, 0, 0) @ heights[strongest]
    return moved(angles, scales[overlap.argmax()])


def _has_main_lines(peaks: _Peaks, angles: Floats, heights: Floats, every_angle: Floats) -> bool:
    """The three strongest lines are all there, and the structure's lines hold half the high peaks' area."""
    windows = [peaks.near(angles[[n]]) for n in np.argsort(-heights)[:3]]
    if not windows or any(peaks.areas[w].sum() <= _SIGNIFICANT * _uncertainty(peaks, w) for w in windows):
        return False
    high = (peaks.net > 0.1 * peaks.net.max()) & (peaks.angles < MAX_TWO_THETA)
    return bool(peaks.areas[high & peaks.near(every_angle)].sum() > peaks.areas[high].sum() / 2)


def _uncertainty(peaks: _Peaks, window: NDArray[np.bool_]) -> float:
    """Of the area in a window, from the scatter around it. The counts need not be raw, so √N will not do."""
    if not window.any():
        return np.inf
    around = np.abs(peaks.angles - peaks.angles[window].mean()) < _BACKGROUND_WIDTH / 2
    scatter = 1.4826 * np.median(
        np.abs(peaks.areas[around])
    )  # The median deviation of a normal distribution.
    # The second term is the uncertainty of the background itself, which is a median of the points around.
    return float(scatter * np.sqrt(window.sum() + np.pi / 2 * window.sum() ** 2 / around.sum()))


def _finding(checked: list[CheckedLine]) -> Finding:
    """By the weighted least-squares ratio of observed to expected areas."""
    expected, observed, uncertainty = np.array([(c.expected, c.observed, c.uncertainty) for c in checked]).T
    signal = np.linalg.norm(expected / uncertainty)
    if signal < 2 * _SIGNIFICANT:
        return "undecided"
    ratio = (observed * expected / uncertainty**2).sum() / signal**2
    return "absent" if ratio < _SIGNIFICANT / signal else "weakened" if ratio < 0.5 else "present"


def _summary(name: str, finding: Finding, checked: list[CheckedLine]) -> str:
    conclusion = {
        "present": "has the superlattice lines",
        "weakened": "has under half of the superlattice intensity, as from partial order or another phase",
        "absent": "lacks the superlattice lines",
        "undecided": "is too noisy to show the superlattice lines",
    }[finding]
    values = "; ".join(
        f"{name_of(line.hkl)} at {line.two_theta:.1f}°, {line.observed:.1f} ± {line.uncertainty:.1f}% "
        f"for {per_cent(line.expected)} expected"
        for line in checked
    )
    return f"{name} {conclusion}: {values}."
