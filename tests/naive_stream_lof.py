"""StreamLOF in plain NumPy, for complete rows of numbers that never repeat. Only constants are imported."""

import math
from statistics import NormalDist

import numpy as np
from naive import Window

from streamlof.engine.guarded import recipe as R


def draw(count):
    """The number between 0 and 1 that decides whether a row is sampled."""
    word = count
    for shift in 32, 29:
        word = ((word ^ (word >> shift)) * 0x9E3779B97F4A7C15 + 2**63) % 2**64 - 2**63
    return ((word ^ (word >> 32)) % 2**63) / 2**63


def lower_quantile(values, share):
    return np.quantile(values, share, method="lower")


def clipped(values):
    return np.minimum(values, R.CLIP * lower_quantile(values[values > 0], 0.9))


def tail(values, shoulder, reach):
    """The logs of the median, the shoulder and the cut."""
    median, upper = np.log(lower_quantile(values, [0.5, shoulder]))
    return median, upper, median + reach * (upper - median)


def scale_of(column):
    centre = np.median(column)
    spread = np.sqrt(np.mean(clipped(np.abs(column - centre)) ** 2))
    standard = np.clip((column - centre) / spread, -R.CLIP, R.CLIP)
    quarters = np.split(standard, [len(column) * i // 4 for i in (1, 2, 3)])
    between = np.var([quarter.mean() for quarter in quarters])
    return spread * (1 + R.WANDER * np.clip(between - 4 / len(column), 0, 1))


def tail_of(column):
    gaps = np.abs(column - np.median(column))
    usual, wide = lower_quantile(gaps[gaps > 0], [0.5, 0.9])
    return wide / usual / (NormalDist().inv_cdf(0.95) / NormalDist().inv_cdf(0.75))


def cluster_size(apart):
    """From one row's distances to the others."""
    steps = np.sort(apart)[: R.SETTLED - 1] + R.SLACK
    leaps = np.flatnonzero(steps[1:] > R.CLUSTER_EDGE * steps[:-1])
    return leaps[0] + 2 if len(leaps) else R.SETTLED


def within(gap, deviation):
    return np.where(deviation > 0, np.clip(gap, -R.GLITCH * deviation, R.GLITCH * deviation), gap)


class Views:
    """Each attribute has a value for every column."""

    def __init__(self, x, memory):
        self.count, self.memory, zero = 0, memory, np.zeros(len(x))
        self.second_last = self.last = self.taken = self.level = self.mean = x
        self.roughness = self.variance = self.step_square = self.usual_roughness = zero
        self.level_variance = self.roughness_variance = self.moves = self.tail = zero
        self.least_step = zero + np.inf

    @property
    def resolution(self):
        return np.where(self.moves > 2, self.least_step, 0) * np.clip((self.moves - 2) / R.HABIT, 0, 1)

    @property
    def deviations(self):
        variances = np.array([self.level_variance, self.roughness_variance])
        return np.maximum(np.sqrt(variances), R.SHAPE_FLOOR * self.resolution)

    @property
    def usual_step(self):
        return np.max([self.roughness, self.usual_roughness, self.resolution], axis=0)

    @property
    def remembers(self):
        return np.maximum(1 - self.step_square / (2 * self.variance), 0)

    def after(self, x):
        if self.count >= R.READY:
            x = self.level + within(x - self.level, np.maximum(np.sqrt(self.variance), self.resolution))
        rate, step = max(R.RATE, 1 / (self.count + 1)), np.abs(x - self.taken)
        step = within(step, self.usual_step) if self.count >= R.READY else step
        return x, self.level + rate * (x - self.level), self.roughness + rate * (step - self.roughness)

    def judge(self, x, learnt):
        """The spike, the shape, and the part of the shape that the row bears out."""
        jump = np.abs(x - [self.last, self.second_last, self.level]).min(axis=0)
        spike = jump / self.usual_step
        taken, level, roughness = self.after(x)
        remembers = np.sqrt(self.remembers) * min(self.count / min(learnt, self.memory), 1)
        change, step = roughness - self.usual_roughness, np.abs(taken - self.taken)
        shapes = remembers * np.abs([level - self.mean, change]) / self.deviations
        step = np.where(change > 0, np.minimum(step, np.abs(taken - self.mean)), step)
        return spike.max(), shapes.max(), (shapes[1] * ((step - self.usual_roughness) / change > 0.5)).max()

    def learn(self, x):
        taken, self.level, self.roughness = self.after(x)
        self.count += 1

        def towards(average, value):
            return average + (value - average) / min(self.count, self.memory)

        self.variance = towards(self.variance, (taken - self.mean) ** 2)
        self.mean = towards(self.mean, taken)
        self.step_square = towards(self.step_square, (taken - self.taken) ** 2)
        gaps = np.array([self.level - self.mean, self.roughness - self.usual_roughness])
        gaps = within(gaps, self.deviations) if self.count > R.SETTLED else gaps
        self.level_variance = towards(self.level_variance, gaps[0] ** 2)
        self.roughness_variance = towards(self.roughness_variance, gaps[1] ** 2)
        self.usual_roughness = towards(self.usual_roughness, self.usual_roughness + gaps[1])
        if self.count > 1:
            self.moves = self.moves * (1 - 1 / self.memory) + 1
            self.least_step = np.minimum(np.abs(x - self.last), self.least_step * (1 + R.RATE))
        self.second_last, self.last, self.taken = self.last, x, taken


class NaiveStreamLOF:
    def __init__(self, size, memory):
        self.size, self.memory, self.rows, self.views = size, memory, [], None
        self.learnt = self.k = self.suspects = self.since_refresh = self.since_fit = 0
        self.carry = self.median = self.shoulder = self.cut = 0.0
        self.scores, self.spikes, self.spike_cut = [], [], np.inf

    @property
    def maturity(self):
        return min(len(self.rows) / min(self.size, R.MATURE), 1)

    @property
    def remembers(self):
        return self.views.remembers if self.views and self.views.count >= R.SETTLED else np.zeros(1)

    @property
    def in_incident(self):
        room = self.usual * self.remembers.min() * (self.suspects <= R.SETTLED)
        return self.carry - max(self.median, 0) > R.INCIDENT + room / (room + R.SPARSE)

    def share_left(self, gaps):
        """Of their sum, once the widest is tamed."""
        widest = gaps.max()
        if self.spike_cut == np.inf or widest <= R.SLACK:
            return 1
        wildness = min(self.views.tail[gaps.argmax()] ** 2, math.sqrt(self.spike_cut / R.LEAST_SPIKE))
        return 1 - (widest - max(widest / max(wildness, 1), R.SLACK)) / gaps.sum()

    def window(self):
        return Window(self.rows, "manhattan", scales=[(weight, np.inf) for weight in self.weights])

    def own_score(self, x):
        window = self.window()
        away = window.distances_to(x)
        near = np.argsort(away)[: self.k]
        reach = max(np.maximum(away, window.kdist(self.k))[near].mean(), self.floor)
        lof = reach * np.minimum(window.lrd(self.k), 1 / self.floor)[near].mean()
        far, suspect = (reach + R.SLACK) / (self.usual + R.SLACK), False
        if far > R.GUARD:
            gaps = np.abs(x - self.rows[near[-1]]) * self.weights
            tamed = max((reach * self.share_left(gaps) + R.SLACK) / (self.usual + R.SLACK), R.GUARD)
            lof, widest = lof * tamed / far, gaps.max()
            far = min(tamed, max(1 + R.WIDEST * widest, R.GUARD))
            suspect = widest > R.GUARD_GAP * (2 - self.maturity + self.clustered) or self.in_incident
        return R.LOCAL_POWER * math.log(lof) + (1 - R.LOCAL_POWER) * math.log(far), suspect

    def decide(self, own, spike, shape, own_shape):
        """The logs of the score and of the threshold."""
        shape, own_shape = np.log1p((np.minimum([shape, own_shape], R.SHAPE_CAP) / R.SHAPE) ** 2)
        past, carry = R.SPARSE / (R.SPARSE + self.usual * (1 - self.remembers.max())), max(self.carry, 0)
        lift = np.clip(own, past * carry, carry)
        score = own + lift + past * shape
        least, most = np.log1p(np.array([R.NEAR, R.FAR]) / (self.usual + R.SLACK))
        limit = np.clip(self.cut, least, max(most, R.LEAST_CEILING))
        limit = max(limit, self.shoulder)
        lacking = max(R.LEAST_OWN, lift / 2) - own - own_shape
        bar = max(limit, score + lacking)
        if spike is not None and spike > self.spike_cut:
            return max(score, bar + R.SPIKE_SCORE * (1 - self.spike_cut / spike)), limit
        return score, bar if lacking >= 0 else limit

    def is_sampled(self, is_full, size, is_guarded):
        rate = min(size / min(self.learnt, self.memory), 1) if is_full else 1
        return draw(self.learnt) < rate * (R.GUARD_SHARE if is_guarded else 1)

    def keep(self, score, spike):
        self.scores, self.spikes = [*self.scores, score][-R.MATURE :], [*self.spikes, spike][-R.MATURE :]
        self.since_fit += 1
        if self.since_fit * R.REFRESHES >= len(self.scores):
            self.since_fit = 0
            self.median, self.shoulder, self.cut = tail(np.exp(self.scores), R.SHOULDER, R.REACH)
            spikes = [spike + R.SLACK for spike in self.spikes if spike is not None]
            if len(spikes) >= R.READY:
                cut = tail(spikes, R.SPIKE_SHOULDER, R.SPIKE_REACH)[2]
                self.spike_cut = max(math.exp(cut) - R.SLACK, R.LEAST_SPIKE)

    def refresh(self):
        held, steps = len(self.rows), self.views.resolution if self.views else 0
        weights = 1 / np.maximum([scale_of(column) for column in np.transpose(self.rows)], R.COARSE * steps)
        if self.views:
            self.views.tail = np.array([tail_of(column) for column in np.transpose(self.rows)])
        if not self.k or np.abs(np.log(weights / self.weights)).max() > math.log(R.RESCALE):
            self.weights = weights
        window, root = self.window(), math.sqrt(min(held, R.MATURE))
        self.k = max(min(window.eigenvalue(), int(root)), R.FEWEST_K)
        usual = np.median([cluster_size(window.apart[i * held // R.PROBES]) for i in range(R.PROBES)])
        self.clustered = held > R.SETTLED > usual
        if self.clustered:
            self.k = min(self.k, max(int(R.CLUSTER_SHARE * usual), R.FEWEST_K))
        self.floor = max(R.FLOOR, (steps * self.weights).max() / 2)
        self.usual, self.since_refresh = max(clipped(1 / window.lrd(self.k)).mean(), self.floor), 0

    def detect(self, x):
        """Score a row and learn it. Returns its score and its threshold, or None until it is ready."""
        ready, suspect = len(self.rows) >= R.READY, False
        seen = (
            self.views.judge(x, self.learnt) if self.views and self.views.count >= R.SETTLED else (None, 0, 0)
        )
        if self.k:
            own, suspect = self.own_score(x)
            score, limit = self.decide(own, *seen)
        self.learnt, self.suspects = self.learnt + 1, (self.suspects + 1) * suspect
        if ready:
            self.views = self.views or Views(x, self.memory)
            self.views.learn(x)
        guarded = ready and 0 < self.suspects <= min(R.PATIENCE * self.maturity**2, self.memory / 5)
        if self.k:
            if self.is_sampled(len(self.scores) == R.MATURE, R.MATURE, guarded and self.in_incident):
                self.keep(score, seen[0])
            self.carry += R.RATE * (own - self.carry)
        if self.is_sampled(len(self.rows) == self.size and (guarded or not suspect), self.size, guarded):
            self.rows, self.since_refresh = [*self.rows, x][-self.size :], self.since_refresh + 1
        is_due = not self.k or self.since_refresh >= max(len(self.rows) / R.REFRESHES, R.FIRST_SCORED)
        if len(self.rows) >= R.FIRST_SCORED and is_due:
            self.refresh()
        return np.exp([score, limit]) if ready else None
