"""Queues and pools of a table's rows, which are linked by their `next`."""

from archsim.engine.core.tables import SPARE_ROWS, Row, State, Table


def push(table: Table, queue: Row, number: int) -> None:
    table[number].next = 0
    if queue.head:
        table[queue.tail].next = number
    else:
        queue.head = number
    queue.tail = number


def push_front(table: Table, queue: Row, number: int) -> None:
    if not queue.head:
        queue.tail = number
    table[number].next = queue.head
    queue.head = number


def push_by_rank(table: Table, queue: Row, number: int) -> None:
    """Add a row to a queue that is in order of rank."""
    rank = table[number].rank
    if not queue.head or table[queue.tail].rank <= rank:
        push(table, queue, number)
    elif rank < table[queue.head].rank:
        push_front(table, queue, number)
    else:
        before = table[queue.head]
        while table[before.next].rank <= rank:
            before = table[before.next]
        table[number].next = before.next
        before.next = number


def pop(table: Table, queue: Row) -> int:
    number: int = queue.head
    queue.head = table[number].next
    return number


def take(core: State, table: Table, pool: Row) -> int:
    """Return a row that is not in use. Its fields are whatever they last were."""
    number: int = pool.free
    if number:
        pool.free = table[number].next
    else:
        pool.used += 1
        number = pool.used
        note_use(core, table, number)
    return number


def give_back(table: Table, pool: Row, number: int) -> None:
    table[number].next = pool.free
    pool.free = number


def note_use(core: State, table: Table, number: int) -> None:
    """If this row is near the end of its table, stop after this step so that the table can grow."""
    if number + SPARE_ROWS >= len(table):
        core.clock.budget = 0
