"""Arrivals and expiries. Each repairs only the lists of the row's hosts."""

import numpy as np

from streamlof.engine.arrays import ids
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed
from streamlof.engine.jit.structs import Floats
from streamlof.engine.neighbours.agenda import note_arrival, note_expiry, slot_of, wait, wait_again
from streamlof.engine.neighbours.blocks import take_out
from streamlof.engine.neighbours.graph import (
    NONE,
    Graph,
    all_nodes,
    bucket_of,
    find_hosts,
    find_node,
    node_of,
    probe,
    publish,
    settle,
)
from streamlof.engine.neighbours.layout import add_row
from streamlof.engine.neighbours.lists import distance_at, entry_for, entry_of, insert, prefetch_lists, remove
from streamlof.engine.neighbours.search import sift_hosts


@inlined
def _note_change(graph: Graph) -> None:
    graph.version += 1
    graph.probe, graph.hosts_known = NONE, False


@kernel
def _join_hosts(graph: Graph, node: int) -> None:
    """Put a new node in the lists of `graph.hosts`."""
    lists, hosts = graph.lists, graph.hosts
    prefetch_lists(lists, hosts.nodes, 0, hosts.count)
    entries = lists.places
    for i in range(hosts.count):  # searches overlap in a pass of their own, where no branch is mispredicted
        entries[i] = entry_for(lists, hosts.nodes[i], node, hosts.distances[i])
    for i in range(hosts.count):
        host, distance = signed(hosts.nodes[i]), hosts.distances[i]
        own = lists.nodes[host]
        if distance <= own.radius:
            insert(lists, host, entries[i], node, distance)
            own.touched = min(own.touched, distance)
    for i in range(hosts.count):  # a pass of its own, as reading a list that was just shifted would stall
        publish(graph, hosts.nodes[i])


@kernel
def _recount_in_hosts(graph: Graph, node: int) -> None:
    """Tell those of the search's candidates that hold a node that it has another count, which may be 0."""
    lists, hosts = graph.lists, graph.search.candidates
    prefetch_lists(lists, hosts.nodes, 0, hosts.count)
    entries = lists.places
    for i in range(hosts.count):
        entries[i] = entry_of(lists, hosts.nodes[i], node)
    for i in range(hosts.count):
        host = signed(hosts.nodes[i])
        own, entry = lists.nodes[host], signed(entries[i])
        if entry < own.length:
            own.touched = min(own.touched, distance_at(lists, host, entry))
            if graph.counts[node] == 0:
                remove(lists, host, entry)
    for i in range(hosts.count):
        settle(graph, hosts.nodes[i])


@kernel
def _count_in(graph: Graph, x: Floats, node: int) -> None:
    if graph.counts[node] == 0:
        bucket = bucket_of(graph, graph.lists.nodes[node].fingerprint)
        graph.free, graph.chain[node], graph.buckets[bucket] = graph.chain[node], graph.buckets[bucket], node
        graph.cores[node] = np.nan
        add_row(graph.blocks, node, x)
    graph.counts[node] += 1
    graph.arrivals[slot_of(graph.agenda, graph.rows)] = node
    note_arrival(graph.agenda, node, graph.rows)
    graph.rows += 1


@kernel
def load_row(graph: Graph, x: Floats) -> None:
    """Add a row to a graph that has no lists yet."""
    _count_in(graph, x, find_node(graph, x))


@allocator
def inherit_lists(graph: Graph, old: Graph) -> None:
    """Take over the lists of a graph of the same rows and another capacity, which is then spent."""
    renamed, lists = ids(len(old.counts)), graph.lists
    for position in range(graph.rows):
        renamed[node_of(old, position)] = node_of(graph, position)
    graph.k, graph.floor = old.k, old.floor
    lists.members, lists.distances, lists.used = old.lists.members, old.lists.distances, old.lists.used
    for node in all_nodes(old):
        own = old.lists.nodes[node]
        if own.length:
            for at in range(own.start, own.start + own.length):
                lists.members[at] = renamed[lists.members[at]]
            lists.nodes[renamed[node]] = own
            publish(graph, renamed[node])
            wait(graph.agenda, lists, renamed[node])


@kernel
def arrive(graph: Graph, x: Floats) -> None:
    node = probe(graph, x)
    if graph.counts[node]:
        _count_in(graph, x, node)
        sift_hosts(graph.search, x)
        _recount_in_hosts(graph, node)
    else:
        if not graph.hosts_known:
            find_hosts(graph, x, node)
        _count_in(graph, x, node)
        _join_hosts(graph, node)
        insert(graph.lists, node, 0, node, 0.0)
        publish(graph, node)
        wait(graph.agenda, graph.lists, node)
    _note_change(graph)


@inlined
def _release(graph: Graph, node: int) -> None:
    take_out(graph.blocks, node)
    link, at = graph.buckets, bucket_of(graph, graph.lists.nodes[node].fingerprint)
    while link[at] != node:
        link, at = graph.chain, signed(link[at])
    link[at], graph.chain[node], graph.free = graph.chain[node], graph.free, node


@kernel
def expire(graph: Graph) -> None:
    """Drop the oldest row."""
    node, called = signed(node_of(graph, 0)), graph.search.candidates
    note_expiry(graph.agenda, node, called)
    graph.rows -= 1
    graph.counts[node] -= 1
    if graph.counts[node] == 0:
        _release(graph, node)
    _recount_in_hosts(graph, node)
    wait_again(graph.agenda, graph.lists, called)
    _note_change(graph)
