"""Plain NumPy versions of the kernels: slow, short, and written from the definitions."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter


def rebin(edges, flux, ivar, bins):
    """One spectrum whose pixel edges are given in bins; in the caller's units."""
    overlap = np.minimum(edges[1:], bins[:, None] + 1) - np.maximum(edges[:-1], bins[:, None])
    shares = np.round(overlap.clip(0) / np.diff(edges) * 64) / 64
    good = np.isfinite(flux) & np.isfinite(ivar) & (ivar > 0)
    weight, value = np.where(good, ivar, 0).astype(float), np.where(good, flux, 0).astype(float)
    total = shares @ weight
    return shares @ (weight * value) / np.where(total > 0, total, 1), total


def flatten(flux, ivar, error_floor):
    """Excess and weight of one spectrum that starts and ends with data."""
    size = len(flux)
    flux, ivar = (np.pad(values.astype(float), (0, -size % 16)) for values in (flux, ivar))
    weights, fluxes = ivar.reshape(-1, 16).sum(1), (ivar * flux).reshape(-1, 16).sum(1)
    nodes = np.zeros(len(weights) + 1)
    for node in range(len(nodes)):
        x = np.arange(len(weights)) + 0.5 - node
        taper = np.exp(-0.5 * (x / 2.5) ** 2) * (np.abs(x) < 7)
        w, f = taper * weights, taper * fluxes
        if w.sum() > 0:
            normal = [[w.sum(), w @ x], [w @ x, w @ (x * x + 0.5)]]
            nodes[node] = np.linalg.solve(normal, [f.sum(), f @ x])[0]
    mean = weights @ ((nodes[:-1] + nodes[1:]) / 2).clip(0) / weights.sum()
    scales = np.sqrt(nodes.clip(0) ** 2 + 0.04 * mean**2 + 0.09 * size / weights.sum())
    at = (np.arange(len(flux)) + 0.5) / 16
    continuum, scale = (np.interp(at, np.arange(len(nodes)), values) for values in (nodes, scales))
    weight = ivar * scale**2 / (1 + ivar * (scale * error_floor) ** 2)
    return (((flux - continuum) / scale).clip(-8, 8) * (ivar > 0))[:size], weight[:size]


def maxima(signal, sigma):
    smooth = gaussian_filter1d(signal.astype(float), sigma, mode="constant", radius=int(4 * sigma))
    return 1 + np.flatnonzero((smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] > smooth[2:]))


def paper_peaks(flux, ivar, sigma):
    """{pixel: significance}"""
    flux, ivar, full = flux.astype(float), ivar.astype(float), int(2.355 * sigma)
    half, peaks = full // 2, {}
    for i in maxima(flux, sigma):
        if full <= i <= len(flux) - full:
            sides = (flux[i - full : i - half].mean() + flux[i + half : i + full].mean()) / 2
            height = flux[i - half : i + half].mean() - sides
            peaks[i] = height * np.sqrt(ivar[i - full : i + full].sum())
    return peaks


def weighted_peaks(signal, flux, ivar, sigma):
    full, peaks = int(2.355 * sigma), {}
    for i in maxima(signal, sigma):
        distance = np.abs(np.arange(len(flux)) - i)
        core = ivar * (distance <= full // 2).astype(float)
        sides = ivar * (distance <= 2 * full) - core
        if core.sum() > 0 and sides.sum() > 0:
            height = np.average(flux, weights=core) - np.average(flux, weights=sides)
            peaks[i] = height / np.sqrt(1 / core.sum() + 1 / sides.sum())
    return peaks


def line_metrics(wave, flux, ivar, z, windows, weighted):
    """Ratio, contrast and slope of one line."""
    ends = np.array(windows, float).reshape(3, 2) * (1 + z)
    masks = [(wave >= start) & (wave <= end) for start, end in ends]
    weights = [(ivar if weighted else 1) * mask.astype(float) for mask in masks]
    if min(w.sum() for w in weights) == 0 or min(m.sum() for m in masks[1:]) < masks[0].sum() // 2:
        return np.full(3, np.nan)
    peak, blue, red = (np.average(flux, weights=w) for w in weights)
    if blue + red == 0:
        return np.full(3, np.nan)
    ratio, sums = 2 * peak / (blue + red), [ivar[mask].astype(float).sum() for mask in masks]
    error = np.nan
    if min(sums) > 0:
        error = np.sqrt(4 / sums[0] + ratio**2 * (1 / sums[1] + 1 / sums[2]) / 4) / abs(blue + red)
    return np.array([ratio, (ratio - 1) / error, abs((red - blue) / (red + blue))])


def match(weighted_excess, weight, template):
    return weighted_excess @ template / np.sqrt(weight @ template**2 + 1)


def line_snr(pull, depth, profile):
    """A matched filter at every pixel, before any rescaling."""
    overlap = np.correlate(np.pad(pull * depth, len(profile) // 2), profile)
    return overlap / np.sqrt(np.correlate(np.pad(depth**2, len(profile) // 2), profile**2) + 1e-12)


def basis_fit(weighted_excess, weight, basis, mean):
    """Twice the log evidence, then the coefficients."""
    basis = basis.astype(float)
    precision = (basis * weight) @ basis.T + np.eye(len(basis))
    overlap = basis @ weighted_excess + mean * np.eye(len(basis))[0]
    coefficients = np.linalg.solve(precision, overlap)
    return np.array(
        [overlap @ coefficients - mean**2 - np.linalg.slogdet(precision)[1], *coefficients]
    )


def split_by_width(excess, weight):
    """The weighted excess of the broad part, and of the narrow part."""
    above = excess - median_filter(excess, 7, mode="constant")
    limit = 1.5 / np.sqrt(weight)
    return weight * (excess - above + above.clip(-limit, limit)), weight * above


def comb_scores(weighted_excess, weight, places, strengths, lags):
    """Each bin's softened S/N, and the score at each lag of lines that lie at `places` at lag 0."""
    snr = line_snr(weighted_excess / np.sqrt(weight), np.sqrt(weight), np.array([0.35, 1, 0.35]))
    snr = np.pad((snr / np.sqrt(1 + np.abs(snr) / 4))[1:-1], 1)
    at = np.asarray(places) + np.arange(lags)[:, None]
    inside = (at >= 0) & (at < len(snr))
    return snr, (snr[at.clip(0, len(snr) - 1)] * inside) @ strengths


def residuals(excess, weight, model):
    """What ext/shapes.pxi calls RESIDUAL_NAMES."""

    def blocks(values):
        return np.pad(values, (0, -len(values) % 8)).reshape(-1, 8).sum(axis=1)

    def worst_stretch(values):
        return max(np.convolve(values, np.ones(8))[7:].max(), 0)

    data, left = (blocks(weight * it) / np.sqrt(blocks(weight)) for it in (excess, excess - model))
    loss, misfit = (8 * (np.sqrt(1 + it**2 / 4) - 1) for it in (data, left))
    gain = loss - misfit
    return [
        *(gain.sum(), gain.sum() - worst_stretch(gain)),
        *(misfit.mean(), (misfit.sum() - worst_stretch(misfit)) / len(misfit)),
        *(misfit.sum() / (loss.sum() + 1), max(left.max(), 0), min(left.min(), 0)),
    ]


def profile(excess, weight, centre, edges):
    """What ext/shapes.pxi calls PROFILE_NAMES, for a line whose windows all have data."""
    window = np.digitize(np.arange(len(excess)) - centre, edges) - 1

    def contrast(these, those):
        here, there = (weight * np.isin(window, it) for it in (these, those))
        height = np.average(excess, weights=here) - np.average(excess, weights=there)
        return height / np.sqrt(1 / here.sum() + 1 / there.sum()), height

    two_sided = min(contrast([2, 3, 4], [side])[0] for side in (0, 6))
    return [two_sided, *contrast([2, 4], [0, 6]), contrast([1], [5])[0]]
