"""The exact neighbour graph of a first-in, first-out window.

Equal rows share one node, with a count. A node gets its list when the list is first needed; from then
on an arrival or an expiry repairs only the lists that hold it, its *hosts*. A list that has become too
short is refilled when it is next read. Nothing here depends on the order in which that happened.
"""

import numpy as np

from streamlof.engine.arrays import floats, hash_float, ids, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed
from streamlof.engine.jit.lanes import move
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.neighbours.blocks import (
    Blocks,
    coordinate,
    new_blocks,
    nodes_in,
    read_row,
    set_bound,
    take_out,
)
from streamlof.engine.neighbours.layout import add_row
from streamlof.engine.neighbours.lists import (
    NO_LIST,
    Lists,
    distance_at,
    fill,
    insert,
    new_lists,
    prefetch_lists,
    remove,
    room_for,
    sort_found,
)
from streamlof.engine.neighbours.metric import Metric, reduced_bound
from streamlof.engine.neighbours.search import (
    Found,
    Search,
    collect,
    distance_to,
    new_found,
    new_search,
    resume_passenger,
    sweep,
)

NONE = 0xFFFFFFFF  # no node


@struct
class Graph:
    blocks: Blocks
    search: Search
    lists: Lists
    k: int
    rows: int
    full: int  # with this many rows, every arrival brings an expiry
    oldest: int
    arrivals: Ids  # a ring of each row's node
    counts: Floats
    buckets: Ids  # a hash table of nodes by fingerprint
    chain: Ids  # the next node in a bucket, or the next free node
    free: int
    cores: Floats  # the k-distance, or its stand-in for repeated rows; NaN until the list is long enough
    version: int  # changes whenever a density may
    densities: Floats
    density_versions: Ints
    floor: float  # the least mean reach distance
    near: Found
    ordered: Found
    hosts: Found
    hosts_known: bool  # `hosts` are those of `probed`, which then has no twin
    probed: Floats
    probe: int  # the node whose list is that of `probed`: its twin or the next free node
    row: Floats


@allocator
def new_graph(metric: Metric, capacity: int) -> Graph:
    """A graph for at most `capacity` rows. It must not be probed when full."""
    graph = new(Graph)
    graph.blocks = new_blocks(metric, capacity)
    graph.search = new_search(graph.blocks)
    graph.lists = new_lists(capacity)
    graph.k = graph.version = 1
    graph.arrivals, graph.buckets, graph.chain = ids(capacity), ids(capacity), ids(capacity)
    for node in range(capacity):
        graph.buckets[node], graph.chain[node] = NONE, node + 1
    graph.counts, graph.cores = floats(capacity, 0.0), floats(capacity, np.nan)
    graph.densities, graph.density_versions = floats(capacity, 0.0), ints(capacity)
    graph.near, graph.ordered, graph.hosts = new_found(capacity), new_found(capacity), new_found(capacity)
    graph.probed, graph.row = floats(len(metric.weights), 0.0), floats(len(metric.weights), 0.0)
    graph.probe = NONE
    return graph


@inlined
def node_of(graph: Graph, position: int) -> int:
    """The node of a row, counted from the oldest."""
    at = graph.oldest + position
    return graph.arrivals[at - len(graph.arrivals) if at >= len(graph.arrivals) else at]


@allocator
def all_nodes(graph: Graph) -> Ids:
    return nodes_in(graph.blocks, 0, graph.blocks.extent)


@inlined
def has_repeats(graph: Graph) -> bool:
    return graph.rows > graph.blocks.nodes


@inlined
def _bucket(graph: Graph, fingerprint: int) -> int:
    return (fingerprint >> 20) * len(graph.buckets) >> 32


@kernel
def _find(graph: Graph, x: Floats) -> int:
    """The node equal to x or, failing that, the next free node, which gets x's fingerprint."""
    weights = graph.blocks.metric.weights
    fingerprint = 0
    for j in range(len(x)):
        if weights[j]:
            fingerprint = hash_float(x[j], fingerprint)
    fingerprint >>= 11
    node = signed(graph.buckets[_bucket(graph, fingerprint)])
    while node != NONE:
        equal = graph.lists.nodes[node].fingerprint == fingerprint
        for j in range(len(x) if equal else 0):
            equal &= weights[j] == 0 or coordinate(graph.blocks, node, j) == x[j]
        if equal:
            return node
        node = signed(graph.chain[node])
    spare = graph.lists.nodes[graph.free]
    spare.fingerprint, spare.length, spare.radius, spare.mutual = fingerprint, 0, NO_LIST, 0
    return graph.free


@inlined
def span_of(graph: Graph, node: int, own: int) -> int:
    """How many entries lie within the k-distance; 0 if the list is too short to tell.

    `own` is 1 for a row of the window, which is not its own neighbour, and 0 for a new row.
    """
    lists = graph.lists
    start, length = lists.nodes[node].start, lists.nodes[node].length
    span = graph.k + own
    if has_repeats(graph):
        wanted, span = float(span), 0
        while wanted > 0 and span < length:
            wanted -= graph.counts[lists.members[start + span]]
            span += 1
        span += wanted > 0
    if span > length:
        return 0
    while span < length and lists.distances[start + span] == lists.distances[start + span - 1]:
        span += 1
    return span


@inlined
def _settle(graph: Graph, node: int) -> None:
    """Bring a node's span, k-distance and core in line with its list."""
    own = graph.lists.nodes[node]
    own.span = span_of(graph, node, 1)
    core = own.kdist = distance_at(graph.lists, node, own.span - 1) if own.span else np.nan
    if core == 0.0:
        if own.length > 1:
            core = distance_at(graph.lists, node, 1) * graph.k / (graph.counts[node] - 1)
        elif own.radius < np.inf:  # the nearest different row is past the radius
            core = np.nan
    graph.cores[node] = core


@kernel
def _publish(graph: Graph, node: int) -> None:
    set_bound(graph.blocks, node, reduced_bound(graph.blocks.metric, graph.lists.nodes[node].radius))
    _settle(graph, node)


@kernel
def _list_nearest(graph: Graph, x: Floats, node: int, depth: int, hosts: bool) -> None:
    """Give a node the list of the rows around x. A free node is in no block, so it is never found."""
    radius = sweep(graph.search, x, depth, room_for(depth), hosts)
    if hosts:
        collect(graph.search, np.nan, node, graph.hosts)
    collect(graph.search, radius, node, graph.near)
    sort_found(graph.lists, graph.near, graph.ordered)
    fill(graph.lists, node, graph.ordered, radius, depth)


@kernel
def _offer_as_host(graph: Graph, node: int) -> None:
    """A list that has widened since the probe may now hold the probed row."""
    hosts = graph.hosts
    distance = distance_to(graph.search, graph.probed, node)
    if distance > graph.lists.nodes[node].radius:
        return
    for i in range(hosts.count):
        if hosts.nodes[i] == node:
            return
    hosts.nodes[hosts.count], hosts.distances[hosts.count] = node, distance
    hosts.count += 1


@kernel
def deepen(graph: Graph, node: int, depth: int) -> None:
    """See that a node's list has `depth` entries, or all there are."""
    own = graph.lists.nodes[node]
    if own.length >= depth or own.radius == np.inf:
        return
    read_row(graph.blocks, node, graph.row)
    _list_nearest(graph, graph.row, node, max(depth, graph.k + 1), False)
    _publish(graph, node)
    if graph.hosts_known:
        _offer_as_host(graph, node)


@inlined
def settled(graph: Graph, node: int) -> None:
    """See that a node's span, k-distance and core are known. The window must hold more than k rows."""
    if np.isnan(graph.cores[node]):
        deepen(graph, node, graph.k + 1)


@kernel
def set_k(graph: Graph, k: int) -> None:
    if k != graph.k:
        graph.k = k
        graph.version += 1
        graph.probe, graph.hosts_known = NONE, False
        for node in range(len(graph.counts)):
            if graph.counts[node]:
                _settle(graph, node)


@inlined
def set_floor(graph: Graph, floor: float) -> None:
    graph.version += floor != graph.floor
    graph.floor = floor


@kernel
def find_hosts(graph: Graph, x: Floats, node: int) -> None:
    """Put in `graph.hosts` every node whose list holds this one, and perhaps a few just short of it."""
    graph.hosts_known = False
    sweep(graph.search, x, 0, 0, True)
    collect(graph.search, np.nan, node, graph.hosts)


@inlined
def _probe_with_oldest(graph: Graph, x: Floats) -> None:
    """A scan mostly waits for memory, so in a full window it measures the next row to expire as well."""
    search = graph.search
    search.has_passenger = graph.rows == graph.full and not search.passenger_known
    if search.has_passenger:
        read_row(graph.blocks, node_of(graph, 0), search.passenger)
    _list_nearest(graph, x, graph.probe, graph.k + 1, True)
    graph.hosts_known = True


@kernel
def probe(graph: Graph, x: Floats) -> int:
    """A node whose list holds the neighbours of a new row. An arrival of that row reuses the work."""
    same = graph.probe != NONE
    for j in range(len(x)):
        same &= graph.probed[j] == x[j]
    if not same:
        move(x, 0, graph.probed, 0, len(x))
        graph.probe, graph.hosts_known = _find(graph, x), False
        if graph.counts[graph.probe]:
            deepen(graph, graph.probe, graph.k + 1)
        else:
            _probe_with_oldest(graph, x)
    return graph.probe


@kernel
def _repair_hosts(graph: Graph, node: int, change: int) -> None:
    """Tell the hosts that a node has come (1), has gone (-1), or has another count (0)."""
    lists, hosts = graph.lists, graph.hosts
    prefetch_lists(lists, hosts.nodes, 0, hosts.count)
    for i in range(hosts.count):
        host, distance = signed(hosts.nodes[i]), hosts.distances[i]
        own = lists.nodes[host]
        radius = own.radius
        if distance > radius:
            continue
        if change > 0:
            insert(lists, host, node, distance)
            if own.radius != radius:
                set_bound(graph.blocks, host, reduced_bound(graph.blocks.metric, own.radius))
        elif change < 0:
            remove(lists, host, node, distance)
        own.touched = min(own.touched, distance)
        _settle(graph, host)
    graph.version += 1
    graph.probe, graph.hosts_known = NONE, False


@kernel
def _count_in(graph: Graph, x: Floats, node: int) -> None:
    if graph.counts[node] == 0:
        bucket = _bucket(graph, graph.lists.nodes[node].fingerprint)
        graph.free, graph.chain[node], graph.buckets[bucket] = graph.chain[node], graph.buckets[bucket], node
        graph.cores[node] = np.nan
        add_row(graph.blocks, node, x)
    graph.counts[node] += 1
    graph.arrivals[(graph.oldest + graph.rows) % len(graph.arrivals)] = node
    graph.rows += 1


@kernel
def load_row(graph: Graph, x: Floats) -> None:
    """Add a row to a graph that has no lists yet."""
    _count_in(graph, x, _find(graph, x))


@kernel
def arrive(graph: Graph, x: Floats) -> None:
    node = probe(graph, x)
    is_new = graph.counts[node] == 0
    if not graph.hosts_known:
        find_hosts(graph, x, node)
    _count_in(graph, x, node)
    _repair_hosts(graph, node, is_new)
    if is_new:
        insert(graph.lists, node, node, 0.0)
        _publish(graph, node)


@kernel
def expire(graph: Graph) -> None:
    """Drop the oldest row."""
    node = signed(node_of(graph, 0))
    if graph.search.passenger_known and graph.rows > graph.full:
        resume_passenger(graph.search, node_of(graph, graph.rows - 1))
        collect(graph.search, np.nan, node, graph.hosts)
    else:
        read_row(graph.blocks, node, graph.row)
        find_hosts(graph, graph.row, node)
    graph.search.passenger_known = False
    graph.oldest = (graph.oldest + 1) % len(graph.arrivals)
    graph.rows -= 1
    graph.counts[node] -= 1
    if graph.counts[node]:
        _repair_hosts(graph, node, 0)
        return
    take_out(graph.blocks, node)
    graph.lists.nodes[node].radius = NO_LIST
    _repair_hosts(graph, node, -1)
    link, at = graph.buckets, _bucket(graph, graph.lists.nodes[node].fingerprint)
    while link[at] != node:
        link, at = graph.chain, signed(link[at])
    link[at], graph.chain[node], graph.free = graph.chain[node], graph.free, node
