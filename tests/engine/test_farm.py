"""Farms, against schedules worked by hand."""

import pytest
from rigs import both_ways, plain

from archsim import Farm, InputError, SimulationError, System, kernel

FREE_LINKS = {"rate": None}


async def task(node, cycles):
    await node.spend(cycles)
    return node.index


async def master(node, farm, jobs):
    return await farm.map(node, jobs)


def farmed(jobs, *, expected=None, tasks=((1, task), (2, task)), link=FREE_LINKS, nodes=3):
    """Return the answers, which say where each job ran, and the record."""

    def build(system):
        farm = Farm(system, len(jobs) if expected is None else expected, tasks)
        system.start(0, master, farm, jobs, priority="high")

    record = both_ways(build, plain(link, topology="ring", nodes=nodes))
    return record.actors[0].result, record


def test_each_job_goes_to_the_first_worker_to_be_free():
    # A job or an answer takes 40 ns, and END 10. Node 1 has the first job from 40 to 1040, and its
    # answer is back at 1080. Node 2's answers are back at 180, 180 + 280 and 460 + 380.
    answers, record = farmed([(1000,), (100,), (200,), (300,)], link={})
    assert answers == [1, 2, 2, 2]
    assert (record.cycles, record.messages) == (1080 + 10, 2 * 4 + 2)


def test_a_job_in_reserve_hides_the_journey():
    # With three jobs, each waits for the last one's answer. With four, only the ends are seen.
    one_worker = {"tasks": [(1, task)], "link": {}}
    assert farmed([(100,)] * 3, **one_worker)[1].cycles == 3 * (40 + 100 + 40) + 10
    assert farmed([(100,)] * 4, **one_worker)[1].cycles == 40 + 4 * 100 + 40 + 10


def test_workers_are_the_nearest_nodes_and_no_more_than_the_jobs():
    answers, record = farmed([(10,), (20,), (30,)], tasks=task, nodes=8)
    assert answers == [0, 1, 7]
    assert len(record.actors) == 1 + 3


def test_one_tuple_listed_twice_has_two_answers():
    job = (100,)
    assert farmed([job, job])[0] == [1, 2]


def test_a_job_may_have_no_arguments():
    async def where(node):
        return node.index

    assert farmed([(), ()], tasks=[(1, where), (2, where)])[0] == [1, 2]


@pytest.mark.parametrize("expected", [0, 2])
def test_no_jobs_have_no_answers(expected):
    assert farmed([], expected=expected)[0] == []


def test_more_jobs_than_expected_are_all_done():
    answers, record = farmed([(100,)] * 5, expected=1)
    assert (answers, record.cycles) == ([1] * 5, 500)


def test_an_answer_may_lead_to_more_jobs():
    waiting = [(400,)]

    def split(job, answer):
        (cycles,) = job
        if cycles > 100:
            waiting.extend([(cycles // 2,)] * 2)

    async def server(node, farm):
        await farm.serve(node, lambda: waiting.pop() if waiting else None, split)

    system = System(plain(FREE_LINKS, topology="ring", nodes=3))
    system.start(0, server, Farm(system, 2, [(1, task), (2, task)]), priority="high")
    assert system.run().cycles == 400 + 200 + 2 * 100


@kernel
def doubled(x):
    return 2 * x


@pytest.mark.parametrize(
    ("jobs", "tasks", "message"),
    [
        ([(1,)], task, "number of jobs to expect, not a list"),
        (-1, task, "cannot expect -1 jobs"),
        (1, [], "one or more"),
        (1, [task], r"\(node, task\) pairs"),
        (1, doubled, "async def"),
        (1, [(9, task)], "there is no node 9"),
    ],
)
def test_a_bad_farm_is_refused(jobs, tasks, message):
    with pytest.raises(InputError, match=message):
        Farm(System(plain()), jobs, tasks)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"jobs": [5]}, "a job is a tuple.*not int"),
        ({"jobs": [(5,), None, (6,)]}, "a job is a tuple.*not NoneType"),
        ({"jobs": [(5,)], "expected": 0}, "expected no jobs"),
        ({"jobs": [(5,)], "tasks": lambda node, x: x}, "written with async def"),
    ],
)
def test_a_bad_job_or_task_fails_the_run(keys, message):
    with pytest.raises(SimulationError, match=message):
        farmed(**keys)


@pytest.mark.parametrize(("place", "message"), [(0, "after one map"), (1, "root, node 0")])
def test_a_farm_is_served_once_from_the_root(place, message):
    async def twice(node, farm):
        await farm.map(node, [(1,)])
        await farm.map(node, [(1,)])

    system = System(plain())
    system.start(place, twice, Farm(system, 1, task))
    with pytest.raises(SimulationError, match=message):
        system.run()
