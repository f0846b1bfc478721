"""Entities in plain Python, with dicts and lists. It shares only the constants with the engine.

The detectors' scores come from a `PerKey` for each key. Events are dicts with a "time" in seconds, in order.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from streamlof import Fields, PerKey, StreamLOF
from streamlof.engine.risk import recipe as R

STATES = {"partly": (R.PARTLY_FRAUD, R.PARTLY_ONSET), "wholly": (R.WHOLLY_FRAUD, R.WHOLLY_ONSET)}


def clamp(value, low, high):
    return min(max(value, low), high)


def fade(days, lifetime):
    return math.exp(-max(days, 0) / lifetime)


def oddity(z):
    return min(math.log(1 + z * z / 4), R.MOST_ODDITY) * (1 if z > 0 else R.SMALL_VALUES)


@dataclass
class Habit:
    weight: float = 0
    mean: float = 0
    variance: float = 0

    def learn(self, level, reach, weight, memory):
        if self.weight >= R.BORROWED_SPREAD:
            level = clamp(level, self.mean - reach, self.mean + reach)
        self.weight = min(self.weight + weight, memory)
        new = weight / self.weight
        mean = (1 - new) * self.mean + new * level
        self.variance = (1 - new) * (self.variance + (self.mean - mean) ** 2) + new * (level - mean) ** 2
        self.mean = mean

    def backed_by(self, stream):
        mean = (self.weight * self.mean + R.BORROWED_MEAN * stream.mean) / (self.weight + R.BORROWED_MEAN)
        squares = self.weight * self.variance + R.BORROWED_SPREAD * R.OWN_VARIANCE * stream.variance
        return mean, max(math.sqrt(squares / (self.weight + R.BORROWED_SPREAD)), R.LEAST_SPREAD)


@dataclass
class Entity:
    days: list = field(default_factory=list)
    habits: dict = field(default_factory=lambda: defaultdict(Habit))
    marks: dict = field(default_factory=dict)  # by field and direction
    judged: int = 0
    usual_excess: float = 0
    run: float = 0
    unusual: int = 0
    run_start: float = 0
    verdicts: list = field(default_factory=list)
    labelled_at: float = 0
    chances: dict = field(default_factory=lambda: dict.fromkeys(STATES, 0))
    spell_start: float = 0
    start_seen: bool = False
    telling: bool = False

    def rate(self):
        return sum(fade(self.days[-1] - day, R.ACTIVITY_DAYS) for day in self.days) / R.ACTIVITY_DAYS

    def marks_passed(self, name, level):
        return [at for at, bound in self.marks.items() if at[0] == name and at[1] * (level - bound) >= 0]

    def age(self, day):
        return min(int(R.AGE_STEPS * math.log(1 + max(day - self.spell_start, 0))), R.AGE_BINS - 1)


class NaiveEntities:
    def __init__(self, keys):
        self.keys, self.entities, self.stream = keys, defaultdict(Entity), defaultdict(Habit)
        self.detectors = {key: PerKey(StreamLOF(fields=Fields(time="time")), key) for key in keys}
        for detector in self.detectors.values():
            detector._stream.plan.engine["own_score"] = 1
        self.evidence, self.squares, self.judged, self.mean_ratio = Counter(), 0, 0, 1
        self.found, self.expected = defaultdict(Counter), defaultdict(Counter)
        self.spell_frauds, self.spell_labels = Counter(), Counter()
        self.events = self.frauds = self.labels = self.fraud_labels = self.horizon = 0

    def read(self, event):
        values = {name: value for name, value in sorted(event.items()) if value is not None}
        entities = {key: self.entities[key, values.pop(key)] for key in self.keys if key in values}
        day = values.pop("time") / 86_400
        levels = {
            name: math.copysign(math.log(1 + abs(value) / R.LINEAR_BELOW), value)
            for name, value in values.items()
            if not isinstance(value, str)
        }
        return day, entities, values, levels

    def deviations(self, entity, levels):
        known = [name for name in levels if self.stream[name].weight >= R.KNOWN_FROM]
        habits = {name: entity.habits[name].backed_by(self.stream[name]) for name in known}
        return {name: (levels[name] - mean) / spread for name, (mean, spread) in habits.items()}

    def bins(self, day, entities, values, levels):
        for name, value in values.items():
            if name not in levels:
                yield name, value
                continue
            yield (name, "coarse"), math.floor(levels[name] * R.COARSE_STEPS) % R.COARSE_BINS
            for key, entity in entities.items():
                if (z := self.deviations(entity, levels).get(name)) is not None:
                    half = R.DEVIATION_BINS // 2
                    yield (name, "under", key), clamp(math.floor(z * R.DEVIATION_STEPS), -half, half - 1)
            yield (name, "fine"), math.floor(levels[name] * R.FINE_STEPS) % R.FINE_BINS
        yield "hour", int(day % 1 * 24)

    def likeness(self, event, ratio=0, fraud=0):
        product = 1
        for table, bin in self.bins(*self.read(event)):
            found, expected = self.found[table], self.expected[table]
            due = found.total() * (expected[bin] + 1) / (expected.total() + R.PRIOR_BINS)
            expected[bin] += min(ratio * product, R.MOST_WEIGHT)
            prior = R.PRIOR_FRAUDS + R.YOUNG_PRIOR * R.YOUNG_FRAUDS / (R.YOUNG_FRAUDS + found.total())
            product *= (found[bin] + prior) / (due + prior)
            product = clamp(product, 1 / R.MOST_LIKENESS, R.MOST_LIKENESS)
            found[bin] += fraud
        return product

    def unreported(self, entity):
        return entity.rate() * self.fraud_labels / (self.labels + 1)

    def risk(self, key, entity, day):
        if not any(entity.verdicts[-R.LABELS_TOLD :]):
            return 0
        quiet = max(min(self.horizon, day) - entity.labelled_at, 0)
        weights = {
            state: chance * math.exp(-STATES[state][0] * self.unreported(entity) * quiet)
            for state, chance in entity.chances.items()
        }
        honest = 1 - sum(entity.chances.values()) * R.SPELL_KEPT * fade(quiet, R.SPELL_DAYS)
        risk = sum(weights[state] * STATES[state][0] for state in STATES) / (honest + sum(weights.values()))

        def share(day, guess):
            at = key, entity.age(day)
            return (self.spell_frauds[at] + R.PRIOR_LABELS * guess) / (self.spell_labels[at] + R.PRIOR_LABELS)

        then = share(entity.labelled_at, 1)
        lifetime = R.ACCOUNT_SPELL_DAYS if key == self.keys[0] else R.SPELL_DAYS
        return risk * min(share(day, then * fade(day - entity.labelled_at, lifetime)) / then, 1)

    def labelled_share(self):
        return min(self.frauds / (max(self.events, self.labels) + R.PRIOR_EVENTS), R.MOST_SHARE)

    def ratio(self, event, marked):
        _, entities, values, levels = self.read(event)
        steps = {}
        for key, entity in entities.items():
            found = self.detectors[key].detect_one(values | {key: event[key], "time": event["time"]})
            if found.ready:
                by_habit = max(map(oddity, self.deviations(entity, levels).values()), default=0)
                by_detector = clamp(math.log(found.score), 0, R.MOST_ODDITY)
                steps[key] = max(R.DETECTOR_WEIGHT * by_detector, by_habit) - self.evidence[key]
        if not steps:
            return 0, 0
        excess, variance = sum(steps.values()), self.squares / max(self.judged, 1)
        self.judged, self.squares = self.judged + 1, self.squares + excess**2
        self.evidence.update({key: step / self.judged for key, step in steps.items()})
        account = entities[self.keys[0]]
        log = R.OFFSET + R.GAIN * (excess - max(account.usual_excess, 0)) / math.sqrt(
            variance + R.LEAST_VARIANCE
        )
        trust = math.exp(
            -R.OWN_HABIT * max(map(oddity, self.deviations(account, levels).values()), default=0)
        )
        new = trust / min(account.judged + R.PRIOR_EXCESSES, R.EXCESS_MEMORY)
        account.usual_excess, account.judged = (
            (1 - new) * account.usual_excess + new * excess,
            account.judged + 1,
        )
        ratio = math.exp(log) if log < R.KNEE else math.exp(R.KNEE) * (1 + log - R.KNEE)
        ratio, mean = ratio * self.likeness(event, ratio), self.mean_ratio
        self.mean_ratio += (min(ratio, R.MOST_WEIGHT) - mean) / (self.judged + R.PRIOR_RATIOS)
        return ratio / max(mean, 1) * (R.MARK_RATIO if marked else 1), log

    def detect(self, event):
        """Score an event, then learn it."""
        day, entities, _, levels = self.read(event)
        account = entities[self.keys[0]]
        marked = any(account.marks_passed(*item) for item in levels.items())
        risks = [self.risk(key, entity, day) for key, entity in entities.items()]
        ratio, strength = self.ratio(event, marked)

        carried = account.run * R.RUN_KEPT * fade(day - max(account.days, default=0), R.RUN_DAYS)
        run = 1 - (1 - carried) * (1 - R.TAKEOVER)
        lone = R.LONE_FRAUD * max(1, 1 + R.EXTREME_GAIN * (strength - R.EXTREME))
        lone += R.LABELLED_LONE * self.labelled_share()
        odds = ratio * (run * R.RUN_FRAUD + lone) / (1 - run * R.RUN_FRAUD) / R.CAUTION
        if not account.unusual or carried <= R.RUN_OVER:
            account.unusual, account.run_start = 0, day
        account.unusual += ratio > R.UNUSUAL
        weight = min(ratio, R.MOST_WEIGHT)
        run_odds = run / (1 - run) * (R.RUN_FRAUD * weight + 1 - R.RUN_FRAUD) / (1 + R.LONE_FRAUD * weight)
        account.run = run_odds / (1 + run_odds)

        for name, level in {} if marked else levels.items():
            for entity in entities.values():
                reach = R.CLIP * entity.habits[name].backed_by(self.stream[name])[1]
                entity.habits[name].learn(level, reach, 1 - R.DISTRUST * odds / (1 + odds), R.HABIT_MEMORY)
            self.stream[name].learn(level, R.STREAM_CLIP, 1, R.STREAM_MEMORY)
        for entity in entities.values():
            entity.days.append(day)
        self.events += 1
        odds += sum(risk / (1 - risk) for risk in risks)
        return 1 + math.log(1 + odds / R.ORDINARY_ODDS) if odds else 0

    def tell_account(self, account, day, levels, is_fraud):
        if not is_fraud and day >= account.run_start:
            account.run *= 1 - R.RUN_FRAUD * fade(account.days[-1] - day, R.RUN_DAYS)
        for name, z in self.deviations(account, levels).items():
            usual = account.habits[name].backed_by(self.stream[name])[0]
            bound = R.MARK_WIDTH * usual + (1 - R.MARK_WIDTH) * levels[name]
            if not is_fraud:
                for at in account.marks_passed(name, levels[name]):
                    del account.marks[at]
            elif abs(z) > R.MARKED_FROM and not account.marks_passed(name, bound):
                account.marks[name, math.copysign(1, z)] = bound

    def tell_entity(self, key, entity, day, is_fraud, innocence):
        days = max(day - entity.labelled_at, 0) if entity.verdicts else R.LONG_AGO
        kept = {
            state: chance * R.SPELL_KEPT * fade(days, R.SPELL_DAYS)
            for state, chance in entity.chances.items()
        }
        honest, before = 1 - sum(kept.values()), {}
        for state, (fraud, onset) in STATES.items():
            silence = fraud * self.unreported(entity)
            leaving = silence + 1 / R.SPELL_DAYS
            before[state] = kept[state] * math.exp(-silence * days) + onset / leaving * (
                1 - math.exp(-leaving * days)
            )
        total = sum(before.values())
        before = {state: (1 - R.SWITCH) * own + R.SWITCH * (total - own) for state, own in before.items()}

        if entity.telling and day >= entity.spell_start:
            self.spell_labels[key, entity.age(day)] += 1
            self.spell_frauds[key, entity.age(day)] += is_fraud
        follows_fraud = entity.verdicts[-1:] == [True] and abs(day - entity.labelled_at) < R.SPELL_GAP
        if is_fraud and not follows_fraud and total / (honest + total) < R.SPELL_OVER:
            entity.spell_start, entity.start_seen, entity.telling = (
                day,
                entity.verdicts[-1:] == [False],
                False,
            )
        if not is_fraud and any(entity.verdicts[-R.LABELS_TOLD :]) and day < entity.spell_start:
            return

        def likelihood(fraud):
            passed = (1 - innocence) * (1 - fraud * fade(entity.labelled_at - day, R.SPELL_DAYS))
            return 1 - passed if is_fraud else passed

        after = {state: before[state] * likelihood(STATES[state][0]) for state in STATES}
        total = honest * likelihood(0) + sum(after.values())
        entity.chances = {state: weight / total for state, weight in after.items()}
        entity.telling |= entity.start_seen and sum(entity.chances.values()) > R.SPELL_SURE
        entity.labelled_at = max(entity.labelled_at, day)
        entity.verdicts.append(is_fraud)

    def label(self, event, is_fraud):
        day, entities, _, levels = self.read(event)
        risks, innocence = {key: self.risk(key, entity, day) for key, entity in entities.items()}, 0

        def elsewhere(key):
            return max((risk for other, risk in risks.items() if other != key and is_fraud), default=0)

        if is_fraud:
            weight = 1 - elsewhere(self.keys[0])
            share = self.labelled_share() + R.PRIOR_SHARE * R.PRIOR_EVENTS / (self.events + R.PRIOR_EVENTS)
            innocence = share * max(self.likeness(event, fraud=weight), 1)
            self.frauds, self.fraud_labels = self.frauds + weight, self.fraud_labels + 1
            self.horizon += (day - self.horizon) / min(self.fraud_labels, R.HORIZON_LABELS)
        self.labels += 1
        self.tell_account(entities[self.keys[0]], day, levels, is_fraud)
        for key, entity in entities.items():
            self.tell_entity(key, entity, day, is_fraud, min(innocence + elsewhere(key), R.MOST_INNOCENCE))
