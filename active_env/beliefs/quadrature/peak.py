"""The likelihood's peak on a mesh: the best nodes, each polished on a quadratic through its
neighbours."""

import numpy as np

from active_env._compiled import compiled, inlined
from active_env._compiled.lanes import WIDTH, double, largest, load, maximum, store, where_positive
from active_env.arrays import Floats, Ints
from active_env.beliefs.quadrature.mesh import Mesh

_LEVEL = 1e-10  # differences of log-likelihood below this are rounding
_TIE = 0.01  # separate peaks within this are ties: the polish tells them apart no better
_NOWHERE = -1e300


@inlined
def _value(mesh: Mesh, row: int, slot: int, node: int) -> float:
    log_prior = mesh.tiles.log_prior[mesh.slots.tile[row, slot], node]
    return float(mesh.slots.logs[row, slot, node] - log_prior) if log_prior > -1e20 else -1e20


@inlined
def _fill_values(mesh: Mesh, box: Floats, row: int, values: Floats) -> float:
    """`_value` at every node in the box. Returns the highest."""
    highest = double(_NOWHERE)
    for slot in range(mesh.n_slots[row]):
        tile = mesh.slots.tile[row, slot]
        for node in range(0, values.shape[1], WIDTH):
            log_prior = load(mesh.tiles.log_prior, (tile, node))
            value = load(mesh.slots.logs, (row, slot, node)) - log_prior
            value = where_positive(log_prior + 1e20, value, -1e20)
            for part in range(len(box)):
                theta = load(mesh.tiles.theta, (tile, part, node))
                outside = maximum(box[part, 0] - theta, theta - box[part, 1])
                value = where_positive(outside, _NOWHERE, value)
            store(values, (slot, node), value)
            highest = maximum(value, highest)
    return float(largest(highest))


@inlined
def _is_summit(mesh: Mesh, values: Floats, slot: int, node: int) -> bool:
    for axis, stride in enumerate(mesh.rule.stride):
        index = mesh.rule.position[axis, node]
        for step in range(-1, 2, 2):
            inside = 0 <= index + step < mesh.rule.order
            if inside and values[slot, node + step * stride] > values[slot, node] + _LEVEL:
                return False
    return True


@inlined
def _doubt(mesh: Mesh, row: int, slot: int, centre: int, fit: Floats, twist: float) -> float:
    """How far the quadratic may be off, from the nodes around it that it was not fitted to."""
    order, theta = mesh.rule.order, mesh.tiles.theta[mesh.slots.tile[row, slot]]
    across = 2 * order if 2 * mesh.rule.position[0, centre] < order else -2 * order
    along = 2 if 2 * mesh.rule.position[1, centre] < order else -2
    doubt = 0.0
    for index, step in enumerate((order + 1, order - 1, 1 - order, -1 - order, across, along)):
        x = theta[0, centre + step] - theta[0, centre]
        y = theta[1, centre + step] - theta[1, centre]
        rise = x * (fit[0, 3] + x * fit[0, 4] / 2 + y * twist) + y * (fit[1, 3] + y * fit[1, 4] / 2)
        real = _value(mesh, row, slot, centre + step) - _value(mesh, row, slot, centre)
        share = 1.0 if index < 4 else 0.2  # two steps out, errors have grown
        doubt = max(doubt, share * abs(rise - real))
    return doubt


@inlined
def _polish(mesh: Mesh, box: Floats, row: int, slot: int, node: int, fit: Floats) -> float:
    """Leave the peak near a node in `fit[:, 0]`, and return its height."""
    tile, order = mesh.slots.tile[row, slot], mesh.rule.order
    theta, centre = mesh.tiles.theta[tile], node
    for axis, stride in enumerate(mesh.rule.stride):
        index = mesh.rule.position[axis, node]
        centre += stride * (min(max(index, 1), order - 2) - index)
    height = _value(mesh, row, slot, centre)
    # Each row of `fit`: the offset from the centre, its bounds, the slope and the curvature.
    for part in range(len(box)):
        stride, middle = mesh.rule.stride[part], theta[part, centre]
        down, up = theta[part, centre - stride] - middle, theta[part, centre + stride] - middle
        slope_down = (_value(mesh, row, slot, centre - stride) - height) / min(down, -1e-300)
        slope_up = (_value(mesh, row, slot, centre + stride) - height) / max(up, 1e-300)
        fit[part, 4] = 2 * (slope_up - slope_down) / max(up - down, 1e-300)
        fit[part, 3] = slope_up - fit[part, 4] * up / 2
        index, start = mesh.rule.position[part, centre], mesh.tiles.start[tile, part]
        at_lower_end = start == 0 and index == 1
        at_upper_end = start + mesh.tiles.width[tile, part] == 1 and index == order - 2
        fit[part, 0] = theta[part, node] - middle
        fit[part, 1] = max(box[part, 0] - middle, -np.inf if at_lower_end else down)
        fit[part, 2] = min(box[part, 1] - middle, np.inf if at_upper_end else up)
    twist = doubt = 0.0
    if len(box) == 2:
        for corner in range(4):
            first, second = corner // 2 * 2 - 1, corner % 2 * 2 - 1
            twist += first * second * _value(mesh, row, slot, centre + first * order + second)
        twist /= max(theta[0, centre + order] - theta[0, centre - order], 1e-150)
        twist /= max(theta[1, centre + 1] - theta[1, centre - 1], 1e-150)
        doubt = _doubt(mesh, row, slot, centre, fit, twist)
    for sweep in range(1 if len(box) == 1 else 16):
        part = sweep % 2
        low, high, curvature = fit[part, 1], fit[part, 2], fit[part, 4]
        slope = fit[part, 3] + twist * fit[1 - part, 0]
        if (abs(slope) + abs(curvature) * (high - low)) * (high - low) < 10 * _LEVEL:
            best = mesh.moments.mean[part, row] - theta[part, centre]
        elif curvature < 0:
            best = -slope / curvature
        else:
            best = high if slope + curvature * (low + high) / 2 > 0 else low
        fit[part, 0] = min(max(best, low), high)
    height += twist * fit[0, 0] * fit[1, 0]
    penalty = 0.0
    for part in range(len(box)):
        offset, middle = fit[part, 0], theta[part, centre]
        height += offset * (fit[part, 3] + offset * fit[part, 4] / 2)
        # Still climbing at the patch's edge, this is a slope towards a peak and not a tie with it.
        at_edge = offset == fit[part, 1] or offset == fit[part, 2]
        at_box = offset == box[part, 0] - middle or offset == box[part, 1] - middle
        if (
            at_edge
            and not at_box
            and abs(fit[part, 3]) * (fit[part, 2] - fit[part, 1]) > 10 * _LEVEL
        ):
            penalty = 2 * _TIE
        fit[part, 0] = middle + offset
    # Beside a cliff, or on a tile too coarse for a ridge, the quadratic overshoots.
    at_node = _value(mesh, row, slot, node)
    return min(max(height - doubt, min(height, at_node)), at_node + 1) - penalty


@inlined
def _follow_ridge(mesh: Mesh, row: int, values: Floats, least: float, peak: Floats) -> None:
    """Move `peak` to the nearest place to the mean that is as high, if that is over an SD away."""
    moments, order = mesh.moments, mesh.rule.order
    x, y = peak[0], peak[1]
    mean_x, mean_y = moments.mean[0, row], moments.mean[1, row]
    nearest = (x - mean_x) ** 2 + (y - mean_y) ** 2
    for slot in range(mesh.n_slots[row]):
        theta = mesh.tiles.theta[mesh.slots.tile[row, slot]]
        for node in range(values.shape[1]):
            for axis in range(2 if values[slot, node] > least - 0.5 else 0):
                stride = mesh.rule.stride[axis]
                if not 0 < mesh.rule.position[axis, node] < order - 1:
                    continue
                fall_down = values[slot, node] - values[slot, node - stride]
                fall_up = values[slot, node] - values[slot, node + stride]
                if min(fall_down, fall_up) < 0 or not _LEVEL < max(fall_down, fall_up) < 5:
                    continue
                down = theta[axis, node] - theta[axis, node - stride]
                up = theta[axis, node + stride] - theta[axis, node]
                bend = (fall_down / down + fall_up / up) / (down + up)
                shift = (fall_down / down - bend * down) / (2 * bend)
                crest_x = theta[0, node] + shift * (axis == 0)
                crest_y = theta[1, node] + shift * (axis == 1)
                distance = (crest_x - mean_x) ** 2 + (crest_y - mean_y) ** 2
                if values[slot, node] + bend * shift * shift >= least and distance < nearest:
                    nearest, x, y = distance, crest_x, crest_y
    moved = (x - peak[0]) ** 2 / moments.covariance[0, 0, row]
    if moved + (y - peak[1]) ** 2 / moments.covariance[1, 1, row] > 1:
        peak[0], peak[1] = x, y


@inlined
def _list_summits(
    mesh: Mesh, box: Floats, row: int, values: Floats, fit: Floats, out: Floats
) -> int:
    """Fill rows of `out` with a peak's height and then its place, and count them."""
    least, count = _fill_values(mesh, box, row, values) - 1, 0
    for slot in range(mesh.n_slots[row]):
        for first in range(0, values.shape[1], WIDTH):
            if largest(load(values, (slot, first))) < least:
                continue
            for node in range(first, first + WIDTH):
                if values[slot, node] >= least and _is_summit(mesh, values, slot, node):
                    out[count, 0] = _polish(mesh, box, row, slot, node, fit)
                    for part in range(len(box)):
                        out[count, 1 + part] = fit[part, 0]
                    count += 1
    return count


@compiled
def likelihood_peaks(mesh: Mesh, rows: Ints, box: Floats, out: Floats) -> None:
    """Of the peaks that tie for the highest, put the one nearest the mean in `out`."""
    values, fit = np.empty(mesh.weights.shape), np.zeros((2, 5))
    summits = np.empty((values.size, 3))
    for place, row in enumerate(rows):
        count, best, nearest = _list_summits(mesh, box, row, values, fit, summits), _NOWHERE, np.inf
        for summit in range(count):
            best = max(best, summits[summit, 0])
        for summit in range(count):
            distance = 0.0
            for part in range(len(box)):
                distance += (summits[summit, 1 + part] - mesh.moments.mean[part, row]) ** 2
            if summits[summit, 0] >= best - _TIE and distance < nearest:
                nearest = distance
                for part in range(len(box)):
                    out[place, part] = summits[summit, 1 + part]
        if len(box) == 2:
            _follow_ridge(mesh, row, values, best - _TIE, out[place])
