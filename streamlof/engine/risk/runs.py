"""An account's run: a hidden Markov model whose evidence builds up event by event, and fades in time."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.risk import recipe
from streamlof.engine.risk.state import Entity, fade


@inlined
def _carried(account: Entity, day: float) -> float:
    return account.run * recipe.RUN_KEPT * fade(day - account.clock, recipe.RUN_DAYS)


@inlined
def run_before(account: Entity, day: float) -> float:
    """The chance that the account is in a run at an event on that day, before the event is seen."""
    carried = _carried(account, day)
    return carried + (1 - carried) * recipe.TAKEOVER


@inlined
def lone_chance(strength: float, labelled_share: float) -> float:
    """The chance of a fraud outside any run."""
    extremity = recipe.EXTREME_GAIN * max(strength - recipe.EXTREME, 0.0)
    return recipe.LONE_FRAUD * (1 + extremity) + recipe.LABELLED_LONE * labelled_share


@inlined
def odds_of_fraud(run: float, lone: float, ratio: float) -> float:
    chance = run * recipe.RUN_FRAUD
    return ratio * (chance + lone) / (1 - chance) / recipe.CAUTION


@inlined
def run_so_far(account: Entity, day: float, ratio: float) -> tuple[int, float]:
    """The unusual events of the run, this one included, and when the first was."""
    unusual = int(ratio > recipe.UNUSUAL)
    if account.unusual and _carried(account, day) > recipe.RUN_OVER:
        return account.unusual + unusual, min(account.run_start, day)
    return unusual, day


@inlined
def learn_excess(account: Entity, excess: float, habit_oddity: float) -> None:
    memory = min(account.judged + recipe.PRIOR_EXCESSES, recipe.EXCESS_MEMORY)
    account.usual_excess += (
        math.exp(-recipe.OWN_HABIT * habit_oddity) * (excess - account.usual_excess) / memory
    )
    account.judged += 1


@kernel
def learn_run(account: Entity, day: float, ratio: float) -> None:
    """Call before the account's clock moves."""
    run, weight = run_before(account, day), min(ratio, recipe.MOST_WEIGHT)
    account.unusual, account.run_start = run_so_far(account, day, ratio)
    inside = run * (recipe.RUN_FRAUD * weight + 1 - recipe.RUN_FRAUD)
    account.run = inside / (inside + (1 - run) * (1 + recipe.LONE_FRAUD * weight))


@inlined
def clear_run(account: Entity, day: float) -> None:
    """An event of that day was honest, which speaks against a run as far as it was part of it."""
    if day >= account.run_start:
        account.run *= 1 - recipe.RUN_FRAUD * fade(account.clock - day, recipe.RUN_DAYS)
