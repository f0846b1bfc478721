"""What users say about their fields."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

PERIODS = {"day": 86_400.0, "week": 604_800.0}
Name = str | int

_ROLES = {"numeric": "number", "categorical": "category", "log": "log", "totals": "total"}


def _names(setting: str, given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, Name) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(name, Name) or hasattr(name, "__index__") for name in names):
        raise ValueError(f"{setting} must be field names, not {given!r}")
    return tuple(dict.fromkeys(map(str, sorted(names, key=str) if isinstance(given, set) else names)))


def _period(name: Name, period: Any) -> float:
    length = PERIODS.get(period) if isinstance(period, str) else period
    if not isinstance(length, Real) or not 0 < float(length) < math.inf:
        raise ValueError(f"the period of {name!r} must be a positive number, 'day' or 'week', not {period!r}")
    return float(length)


def _outwards(name: str) -> Iterator[str]:
    """The name, and then each object that it is in."""
    yield name
    while name := name.rpartition(".")[0]:
        yield name


@dataclasses.dataclass(frozen=True)
class Fields:
    """Roles for fields. A field that is not named here gets its role from its values.

    Nested objects have dotted names, and naming an object names all that is in it, unless an inner
    name says otherwise.

    Parameters
    ----------
    features
        Use only these fields. They also name the columns of an array.
    ignore
        Leave these fields out.
    time
        The field that holds event time. It is not a feature unless it is also cyclic.
    numeric, categorical
        Take these as numbers, or as categories, whatever they look like.
    log
        Compare these as `sign(x) * log(1 + |x|)`.
    cyclic
        The period of each field that wraps round: a number, "day" or "week".
    gap
        Add the time since the model's last row as a feature.
    skip_counters
        Leave out a field for as long as its values count 1, 2, 3 and so on.
    totals
        Running totals, such as a meter's reading. Their rate is judged.
    """

    features: Iterable[Name] | None = None
    ignore: Iterable[Name] = ()
    time: Name | None = None
    numeric: Iterable[Name] = ()
    categorical: Iterable[Name] = ()
    log: Iterable[Name] = ()
    cyclic: Mapping[Name, float | str] = dataclasses.field(default_factory=dict)
    gap: bool = False
    skip_counters: bool = False
    totals: Iterable[Name] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.cyclic, Mapping):
            raise ValueError(f"cyclic must map each field to its period, not {self.cyclic!r}")
        tidy: dict[str, Any] = {name: _names(name, getattr(self, name)) for name in ("ignore", *_ROLES)}
        tidy["cyclic"] = dict(sorted((str(name), _period(name, p)) for name, p in self.cyclic.items()))
        for (one, names), (other, others) in itertools.combinations(tidy.items(), 2):
            if both := sorted(set(names) & set(others)):
                raise ValueError(f"field {both[0]!r} is named in both {one} and {other}")
        if self.features is not None:
            tidy["features"] = _names("features", self.features)
            if not tidy["features"]:
                raise ValueError("features must name at least one field, or be None")
            if both := sorted(set(tidy["features"]) & set(tidy["ignore"])):
                raise ValueError(f"field {both[0]!r} is named in both features and ignore")
        if not isinstance(self.time, Name | Integral | None):
            raise ValueError(f"time must name one field, not {self.time!r}")
        tidy["time"] = None if self.time is None else str(self.time)
        tidy["gap"], tidy["skip_counters"] = bool(self.gap), bool(self.skip_counters)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    def is_feature(self, name: str) -> bool:
        """Whether `features` names the field."""
        return any(outer in (self.features or ()) for outer in _outwards(name))

    def role_of(self, name: str) -> str | None:
        """The role that these settings give a field, or None if it is left to inference."""
        if name in self.cyclic:
            return "cyclic"
        if name == self.time:
            return "time"
        wanted = False
        for outer in _outwards(name):
            wanted |= outer in (self.features or ())
            if outer in self.ignore and not wanted:
                return "ignored"
            for setting, role in _ROLES.items():
                if outer in getattr(self, setting):
                    return role
        return None if wanted or self.features is None else "ignored"

    def wanted(self) -> list[str]:
        """Every name that is given as a feature, with or without a role."""
        lists = (self.features or (), self.cyclic, *(getattr(self, setting) for setting in _ROLES))
        return list(dict.fromkeys(map(str, itertools.chain(*lists))))

    def reaches_into(self, name: str) -> bool:
        """Whether a field inside this object is named."""
        return any(str(inner).startswith(f"{name}.") for inner in (*self.wanted(), self.time))

    def ignoring(self, more: Iterable[Name] | Name) -> "Fields":
        """These settings with more fields left out, whatever they were named as."""
        names = _names("ignore", more)

        def rest(given: Any) -> list[str]:
            return [name for name in given if name not in names]

        return dataclasses.replace(
            self,
            ignore=(*self.ignore, *names),
            features=None if self.features is None else rest(self.features),
            cyclic={name: self.cyclic[name] for name in rest(self.cyclic)},
            **{setting: rest(getattr(self, setting)) for setting in _ROLES},  # type: ignore[arg-type]
        )
