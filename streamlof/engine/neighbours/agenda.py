"""Which lists each expiry touches, so that it needs no search.

Rows leave in the order in which they came. So a list need only wait for its oldest member: a newcomer is
never that, and once it has gone the list waits for the next. A list that has since lost that member in
another way is called in vain, which is harmless.
"""

import numpy as np

from streamlof.engine.arrays import floats, ids
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.structs import Floats, Ids, new, struct
from streamlof.engine.neighbours.found import Found
from streamlof.engine.neighbours.lists import Lists


@struct
class Agenda:
    expired: int  # rows so far, and so the serial number of the oldest
    oldest: int  # its slot in the ring of rows
    due: Floats  # by node, the serial number of its oldest row; infinite if it has none
    last_slot: Ids  # and the slot of its newest
    next_equal: Floats  # by slot, the serial number of the node's next row
    after: Ids  # circles of the nodes that wait for one row; a slot's own link follows those of all nodes
    before: Ids


@allocator
def new_agenda(capacity: int) -> Agenda:
    agenda = new(Agenda)
    agenda.due, agenda.next_equal = floats(capacity, np.inf), floats(capacity, np.inf)
    agenda.last_slot, agenda.after, agenda.before = ids(capacity), ids(2 * capacity), ids(2 * capacity)
    for link in range(2 * capacity):
        agenda.after[link] = agenda.before[link] = link
    return agenda


@inlined
def slot_of(agenda: Agenda, position: int) -> int:
    """Of a row, counted from the oldest."""
    slot = agenda.oldest + position
    return slot - len(agenda.due) if slot >= len(agenda.due) else slot


@inlined
def note_arrival(agenda: Agenda, node: int, position: int) -> None:
    slot, serial = slot_of(agenda, position), agenda.expired + position
    if agenda.due[node] == np.inf:
        agenda.due[node] = serial
    else:
        agenda.next_equal[agenda.last_slot[node]] = serial
    agenda.last_slot[node], agenda.next_equal[slot] = slot, np.inf


@inlined
def _first_due(agenda: Agenda, lists: Lists, node: int) -> int:
    """The slot of a list's oldest member."""
    own, due, members, first = lists.nodes[node], agenda.due, lists.members, np.inf
    # A loop over the whole room always ends alike, and stale entries can only make the call too early.
    for at in range(unsigned(own.start), unsigned(own.start + own.room)):
        first = first if first < due[members[at]] else due[members[at]]
    return slot_of(agenda, int(first) - agenda.expired)


@inlined
def _link(agenda: Agenda, node: int, slot: int) -> None:
    after, before, link, head = agenda.after, agenda.before, unsigned(node), unsigned(len(agenda.due) + slot)
    following = after[head]
    after[link], before[link], after[head], before[following] = following, head, link, link


@kernel
def wait(agenda: Agenda, lists: Lists, node: int) -> None:
    """Let a list that is new, or has been refilled, wait for its oldest member."""
    after, before = agenda.after[node], agenda.before[node]
    agenda.after[before], agenda.before[after] = after, before
    _link(agenda, node, _first_due(agenda, lists, node))


@kernel
def wait_again(agenda: Agenda, lists: Lists, called: Found) -> None:
    slots = lists.places
    for i in range(called.count):
        slots[i] = _first_due(agenda, lists, called.nodes[i])
    for i in range(called.count):
        _link(agenda, called.nodes[i], slots[i])


@kernel
def note_expiry(agenda: Agenda, node: int, called: Found) -> None:
    """The oldest row, of this node, has gone. Give the nodes that are left of those that waited for it."""
    after, before, head = agenda.after, agenda.before, len(agenda.due) + agenda.oldest
    agenda.due[node] = agenda.next_equal[agenda.oldest]
    gone = node if agenda.due[node] == np.inf else head
    link, count = signed(after[head]), 0
    while link != head:
        called.nodes[unsigned(count)] = link
        link, count = signed(after[unsigned(link)]), count + (link != gone)
    called.count, after[head], before[head], after[gone], before[gone] = count, head, head, gone, gone
    agenda.expired, agenda.oldest = agenda.expired + 1, slot_of(agenda, 1)
