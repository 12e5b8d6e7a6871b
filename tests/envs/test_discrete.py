import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cra import credit
from cra.core import Policy, Task
from cra.envs import ActiveTMaze, KeyToDoor, PassiveTMaze, TMaze
from cra.rollout import Player, streams

KEY = jax.random.key(0)
RIGHT, UP, LEFT, DOWN = range(4)


def make(env, length):
    return Task(env, env.default_params.replace(length=length))


@functools.cache
def compiled(kind, params):
    """One program for all tests on a task."""
    task = Task(kind(), params)
    return jax.jit(functools.partial(credit.rollout, task, lambda o, m, action: (action, m), ()))


def play(task, actions, key=KEY):
    padded = np.array(actions + [0] * (task.horizon - len(actions)))
    return jax.device_get(compiled(type(task.env), task.params)(padded, key))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("length", [2, 4, 10])
def test_the_grid_tmaze_equals_a_drawn_map(length, seed):
    actions = (
        np.random.default_rng(seed).choice(3, 5 * (length + 2) ** 2, p=[0.5, 0.25, 0.25]).tolist()
    )
    played, hidden = play(make(TMaze(), length), actions, jax.random.key(seed))
    cue, upper = ("ab"[int(x[0])] for x in (hidden.state.cue, hidden.state.upper))
    lower = "ba"["ab".index(upper)]
    wall, floor = "#" * length, "." * (length - 1)
    rows = [f"{wall}##", f"{wall}{upper}#", f"#{cue}{floor}#", f"{wall}{lower}#", f"{wall}##"]
    grid = np.pad([[" .#ab".index(tile) for tile in row] for row in rows], 2)
    place, facing = np.array([4, 3]), 1  # quarter turns clockwise from north
    for t, action in enumerate(actions):
        around = np.rot90(grid[place[0] - 2 : place[0] + 3, place[1] - 2 : place[1] + 3], facing)
        np.testing.assert_array_equal(played.observation[t], np.eye(5)[around[:3, 1:4]].ravel())
        if action == 0 and around[1, 2] != 2:
            place += [(-1, 0), (0, 1), (1, 0), (0, -1)][facing]
        facing = (facing + [0, 1, -1][action]) % 4
        if place[0] != 4:
            break
    assert played.alive.sum() == t + 1
    assert (
        played.reward.sum()
        == played.reward[t]
        == (place[0] != 4 and grid[*place] == 3 + "ab".index(cue))
    )


@pytest.mark.parametrize(("env", "left"), [(PassiveTMaze(), -1.0), (ActiveTMaze(), -1.1)])
def test_always_going_left_has_the_published_return(env, left):
    task = make(env, 10)
    assert play(task, [LEFT] * task.horizon)[0].reward.sum() == pytest.approx(left)


@pytest.mark.parametrize("length", [1, 10, 1500])
@pytest.mark.parametrize("active", [False, True])
def test_the_timed_tmazes_pay_only_the_cued_turn(active, length):
    task = make(ActiveTMaze() if active else PassiveTMaze(), length)
    walk = [LEFT] * active + [RIGHT] * (length + active)
    assert task.horizon == len(walk) + 1
    for turn, y in (UP, 1), (DOWN, -1):
        played, hidden = play(task, [*walk, turn])
        goal = int(hidden.state.goal[0])
        rows = [[0, 0]] * active + [[0, goal]] + [[0, 0]] * (length + active - 1) + [[1, 0], [1, y]]
        np.testing.assert_array_equal(played.observation, rows)
        assert played.reward.tolist() == [0] * len(walk) + [y == goal]


def test_the_cue_shows_on_the_first_visit_only():
    played, _ = play(make(ActiveTMaze(), 10), [LEFT, LEFT, RIGHT, LEFT, UP])
    assert abs(played.observation[:6, 1]).tolist() == [0, 1, 0, 0, 0, 0]


def test_noise_fills_the_corridor_and_spares_the_cue_and_the_junction():
    plain, walk = make(ActiveTMaze(), 400), [LEFT, *[RIGHT] * 401, UP]
    before, after = (play(task, walk)[0] for task in (plain, plain.configure({"noise": 0.1})))
    corridor, change = ~before.observation.any(axis=1), after.observation - before.observation
    np.testing.assert_array_equal(change != 0, np.stack([corridor] * 2, axis=1))
    np.testing.assert_allclose(change[corridor].std(axis=0), 0.1, rtol=0.15)
    np.testing.assert_array_equal(after.reward, before.reward)


def test_each_reset_draws_a_new_cue():
    task = make(PassiveTMaze(), 1)
    player = Player((), lambda observation, memory, action: (action, memory, None))
    runner = streams.begin(task, (), KEY)
    steps = streams.follow(task, player, runner, jnp.zeros(2000, int), KEY)[1][0]
    assert (steps.observation[::2, 1] == 1).mean() == pytest.approx(0.5, abs=0.05)
    _, states = jax.vmap(make(TMaze(), 4).reset)(jax.random.split(KEY, 2000))
    np.testing.assert_allclose(np.bincount(2 * states.cue + states.upper) / 2000, 0.25, atol=0.04)


@pytest.mark.parametrize("length", [23, 230])
@pytest.mark.parametrize("takes_key", [True, False])
def test_key_to_door_pays_the_treasure_only_with_the_key(length, takes_key):
    def act(observation, memory, key):
        wanted = observation[1:5].argmax()
        return jnp.where((wanted == 0) & (not takes_key), 3, wanted), memory

    task = make(KeyToDoor(), length)
    scores, known = credit.evaluate(task, Policy(act), KEY, 2000), task.references()
    assert scores["success"] == takes_key
    assert scores["eval_return"] == pytest.approx(
        known["optimum" if takes_key else "apples_only"], rel=0.015
    )
    played, _ = credit.rollout(task, act, (), None, KEY)
    paid = np.round(np.float64(played.reward) * length / 23, 4)
    assert set(paid[1:-2]) == {0, 0.1, 0.9}
    assert paid[[0, -2, -1]].tolist() == [0, 0, 0.2 * takes_key]
    assert played.observation[1:, -1].tolist() == [takes_key] * length
