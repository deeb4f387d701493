"""A cluster's nodes, arranged for drawing: alike ones together, and those with GPUs first."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.html import format_html_join

from jobs.planning.inventory import Inventory, Node, Queue
from jobs.planning.values import format_minutes

MOST_TILES = 48
MOST_GPUS_DRAWN = 16
MOST_DOTS_IN_A_SUMMARY = 300


class Tile(NamedTuple):
    node: Node

    @property
    def room(self) -> str:
        node = self.node
        whole, used = (node.gpus, node.gpus_used) if node.gpus else (node.cpus, node.cpus_used)
        if not node.up:
            return "down"
        return "free" if not used else "full" if used >= whole else "part"

    @property
    def words(self) -> str:
        node = self.node
        if not node.up:
            return node.state or "down"
        if node.gpus:
            return f"{node.gpus_free} of {node.gpus} GPU{pluralize(node.gpus)} free"
        free = max(node.cpus - node.cpus_used, 0)
        return f"{free} of {node.cpus} CPU{pluralize(node.cpus)} free" if node.cpus else node.state

    @property
    def gpus(self) -> list[str]:
        count = self.node.gpus or 0
        taken = "full" if self.node.up else "down"
        cells = range(count if count <= MOST_GPUS_DRAWN else 0)
        return ["free" if place < self.node.gpus_free else taken for place in cells]


class Group(NamedTuple):
    title: str
    tiles: list[Tile]

    @property
    def is_large(self) -> bool:
        return len(self.tiles) > MOST_TILES

    @property
    def gpus(self) -> int:
        return sum(tile.node.gpus or 0 for tile in self.tiles)

    @property
    def gpus_free(self) -> int:
        return sum(tile.node.gpus_free for tile in self.tiles)

    @property
    def dots(self) -> str:
        # Not in the template, whose loops are slow over thousands of nodes.
        marks = ((tile.room, tile.node.name, tile.words) for tile in self.tiles)
        return format_html_join("", '<i class="{}" title="{}: {}"></i>', marks)


class QueueRow(NamedTuple):
    queue: Queue
    limit: str
    served: Inventory


def groups(inventory: Inventory) -> list[Group]:
    alike = defaultdict(list)
    for node in _in_order(inventory.nodes):
        alike[_hardware(node)].append(Tile(node))
    found = [Group(title, tiles) for title, tiles in alike.items()]
    return sorted(found, key=lambda group: (-group.gpus, -len(group.tiles)))


def summary(inventory: Inventory) -> Group:
    nodes = [node for node in inventory.nodes if node.gpus] or inventory.nodes
    return Group("", [Tile(node) for node in _in_order(nodes)[:MOST_DOTS_IN_A_SUMMARY]])


def queue_rows(inventory: Inventory) -> list[QueueRow]:
    return [
        QueueRow(
            queue,
            format_minutes(queue.max_minutes) if queue.max_minutes else "",
            Inventory(nodes=inventory.nodes_in(queue)),
        )
        for queue in inventory.queues
    ]


def _in_order(nodes: Sequence[Node]) -> list[Node]:
    """n2 comes before n10."""
    return sorted(nodes, key=lambda node: re.sub(r"\d+", lambda n: n[0].zfill(9), node.name))


def _hardware(node: Node) -> str:
    # Alike nodes report slightly different memory.
    gigabytes = round(node.memory_mb / 1024)
    model = f"{' / '.join(node.gpu_types)} GPU".lstrip()
    parts = [
        node.gpus and f"{node.gpus} × {model}",
        node.cpus and f"{node.cpus} CPU{pluralize(node.cpus)}",
        gigabytes and f"{gigabytes} GB",
    ]
    return " · ".join(part for part in parts if part) or "Nodes"
