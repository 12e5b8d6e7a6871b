"""A GPU's or TPU's default matrix products, emulated on a CPU."""

import contextlib
from unittest import mock

import jax
import jax.numpy as jnp
from jax import lax

TPU, GPU = 7, 10  # bits of mantissa, in bfloat16 and TensorFloat-32
_MANTISSA = jax.make_user_context()


@contextlib.contextmanager
def reduced_precision(mantissa_bits=TPU):
    """Round the float32 inputs of each product that does not ask for HIGHEST.

    Products in gradients are rounded too. JAX caches these programs apart from all others.
    """
    bind = lax.dot_general_p.bind

    def rounded(*arrays, precision, **params):
        if precision not in (lax.Precision.HIGHEST, (lax.Precision.HIGHEST,) * 2):
            arrays = [
                lax.reduce_precision(x, 8, mantissa_bits) if x.dtype == jnp.float32 else x
                for x in arrays
            ]
        return bind(*arrays, precision=precision, **params)

    with _MANTISSA(mantissa_bits), mock.patch.object(lax.dot_general_p, "bind", rounded):
        yield
