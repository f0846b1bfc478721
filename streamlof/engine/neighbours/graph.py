"""The exact neighbour graph of a first-in, first-out window.

Equal rows share one node, with a count. A node gets its list when the list is first needed; from then
on `upkeep.py` keeps it right. A list that has become too short is refilled when it is next read. Nothing
here depends on the order in which that happened. The nodes whose lists hold a node are its *hosts*.
"""

import numpy as np

from streamlof.engine.arrays import floats, hash_float, ids, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import move
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.neighbours.agenda import Agenda, new_agenda, slot_of, wait
from streamlof.engine.neighbours.blocks import (
    NO_LIST,
    Blocks,
    coordinate,
    new_blocks,
    nodes_in,
    read_row,
    set_radius,
)
from streamlof.engine.neighbours.found import Found, new_found
from streamlof.engine.neighbours.lists import (
    Lists,
    distance_at,
    fill,
    member,
    new_lists,
    room_for,
    sort_found,
    trim,
)
from streamlof.engine.neighbours.metric import Metric, measure
from streamlof.engine.neighbours.search import (
    Search,
    find_nearest,
    measure_candidates,
    new_search,
    sift_hosts,
)

NONE = 0xFFFFFFFF  # no node


@struct
class Graph:
    blocks: Blocks
    search: Search
    lists: Lists
    k: int
    rows: int
    agenda: Agenda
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
    graph.search = new_search(graph.blocks, capacity)
    graph.lists, graph.agenda = new_lists(capacity), new_agenda(capacity)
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
    return graph.arrivals[slot_of(graph.agenda, position)]


@allocator
def all_nodes(graph: Graph) -> Ids:
    return nodes_in(graph.blocks, 0, graph.blocks.extent)


@inlined
def has_repeats(graph: Graph) -> bool:
    return graph.rows > graph.blocks.nodes


@inlined
def bucket_of(graph: Graph, fingerprint: int) -> int:
    return (fingerprint >> 20) * len(graph.buckets) >> 32


@kernel
def find_node(graph: Graph, x: Floats) -> int:
    """The node equal to x or, failing that, the next free node, which gets x's fingerprint."""
    weights = graph.blocks.metric.weights
    fingerprint = 0
    for j in range(len(x)):
        if weights[j]:
            fingerprint = hash_float(x[j], fingerprint)
    fingerprint >>= 11
    node = signed(graph.buckets[bucket_of(graph, fingerprint)])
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
    length = lists.nodes[node].length
    span = graph.k + own
    if has_repeats(graph):
        wanted, span = float(span), 0
        while wanted > 0 and span < length:
            wanted -= graph.counts[member(lists, node, span)]
            span += 1
        span += wanted > 0
    if span > length:
        return 0
    while span < length and distance_at(lists, node, span) == distance_at(lists, node, span - 1):
        span += 1
    return span


@inlined
def settle(graph: Graph, node: int) -> None:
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


@inlined
def publish(graph: Graph, node: int) -> None:
    """Trim a list that has grown, and tell searches its radius."""
    trim(graph.lists, node)
    set_radius(graph.blocks, node, graph.lists.nodes[node].radius)
    settle(graph, node)


@kernel
def _keep_hosts(graph: Graph) -> None:
    """Of the search's candidates, keep in `graph.hosts` those that are within their own radius."""
    found, hosts, radii = graph.search.candidates, graph.hosts, graph.blocks.radii
    kept = unsigned(0)
    for i in range(unsigned(found.count)):
        node, distance = found.nodes[i], found.distances[i]
        hosts.nodes[kept], hosts.distances[kept] = node, distance
        kept += unsigned(distance <= radii[node])
    hosts.count = kept


@kernel
def _list_nearest(graph: Graph, x: Floats, node: int, depth: int, hosts: bool) -> None:
    """Give a node the list of the rows around x. A free node is in no block, so it is never found."""
    radius = find_nearest(graph.search, x, node, depth, room_for(depth), hosts, graph.near)
    if hosts:
        _keep_hosts(graph)
    sort_found(graph.lists, graph.near, graph.ordered)
    fill(graph.lists, node, graph.ordered, radius, depth)


@kernel
def _offer_as_host(graph: Graph, node: int) -> None:
    """A list that has widened since the probe may now hold the probed row."""
    hosts, one = graph.hosts, graph.near
    one.nodes[0], one.count = node, 1
    measure(graph.blocks.metric, graph.probed, graph.blocks.rows, one)
    distance = one.distances[0]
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
    publish(graph, node)
    wait(graph.agenda, graph.lists, node)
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
                settle(graph, node)


@inlined
def set_floor(graph: Graph, floor: float) -> None:
    graph.version += floor != graph.floor
    graph.floor = floor


@kernel
def find_hosts(graph: Graph, x: Floats, node: int) -> None:
    """Put in `graph.hosts` every node whose list holds this one, whose row is x."""
    graph.hosts_known = False
    sift_hosts(graph.search, x)
    measure_candidates(graph.search, x, node)
    _keep_hosts(graph)


@kernel
def probe(graph: Graph, x: Floats) -> int:
    """A node whose list holds the neighbours of a new row. An arrival of that row reuses the work."""
    same = graph.probe != NONE
    for j in range(len(x)):
        same &= graph.probed[j] == x[j]
    if not same:
        move(x, 0, graph.probed, 0, len(x))
        graph.probe, graph.hosts_known = find_node(graph, x), False
        if graph.counts[graph.probe]:
            deepen(graph, graph.probe, graph.k + 1)
        else:
            _list_nearest(graph, x, graph.probe, graph.k + 1, True)
            graph.hosts_known = True
    return graph.probe
