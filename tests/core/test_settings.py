import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cra.core import InputError, Settings, setting
from cra.core.settings import fields_of


class Example(Settings):
    rate: float = setting(0.5, "A rate.", at_least=0, below=1)
    count: int = setting(2, "A count.", static=True, at_least=1)
    mode: str = setting("a", "A mode.", choices=("a", "b"))
    flag: bool = setting(False, "A flag.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate": 1}, "rate is 1, but must be a finite number, at least 0, below 1"),
        ({"rate": float("nan")}, "rate is nan"),
        ({"rate": "fast"}, "rate is 'fast'"),
        ({"rate": 1e-60}, "32 bits"),
        ({"count": 1.5}, "a whole number"),
        ({"count": True}, "a whole number"),
        ({"count": 2**31}, "32 bits"),
        ({"mode": "c"}, "one of a, b"),
        ({"flag": 1}, "true or false"),
    ],
)
def test_bad_values_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Example(**change)


def test_values_take_the_type_of_their_field():
    example = Example(rate=0, count=np.float32(3))
    assert (type(example.rate), type(example.count)) == (float, int)


def test_numbers_are_mapped_over_and_shapes_stay_static():
    batch = Example(rate=jnp.array([0.1, 0.2]), count=3)
    filled = jax.jit(jax.vmap(lambda s: jnp.full(s.count, s.rate)))(batch)
    np.testing.assert_allclose(filled, [[0.1] * 3, [0.2] * 3])


def test_a_new_default_keeps_the_meaning_and_the_rules():
    class Child(Example):
        count: int = 7

    field = fields_of(Child())["count"]
    assert (field.default, field.meaning, field.static) == (7, "A count.", True)
    with pytest.raises(InputError, match="at least 1"):
        Child(count=0)
