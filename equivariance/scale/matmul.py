"""Matrix products whose backward pass is as fast as their forward pass.

XLA's fast CPU kernel takes no transposed left operand, and the gradient of
`a @ b` for `b` has one. Here the tangent is written with the transposition, so
that the gradient comes out without. Forward mode and `vmap` still work.

All products are at full precision: a GPU's default, TF32, spoils exactness.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

_MOST_REPEATED = 2**20
_plain = functools.partial(jnp.matmul, precision='highest')
_flipped = functools.partial(
  jnp.einsum, '...km,...kn->...mn', precision='highest'
)


@jax.custom_jvp
def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
  """`a @ b`, for stacks of matrices."""
  return _plain(a, b)


@matmul.defjvp
def _matmul_jvp(
  primals: tuple[jax.Array, jax.Array], tangents: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
  (a, b), (da, db) = primals, tangents
  # Without the barrier XLA folds the transposition back into the product.
  transposed = jax.lax.optimization_barrier(a.mT)
  return matmul(a, b), _plain(da, b) + _flipped(transposed, db)


def product(matrix: np.ndarray, x: jax.Array) -> jax.Array:
  """A constant matrix times `x`, or times each matrix of a stack `x`."""
  if x.ndim > 2 and len(x) * matrix.size > _MOST_REPEATED:
    columns = x.swapaxes(0, 1).reshape(x.shape[1], -1)
    return (
      product(matrix, columns).reshape(len(matrix), len(x), -1).swapaxes(0, 1)
    )
  # Repeating the small matrix spares a transposition of the large operand.
  stack = np.broadcast_to(matrix, x.shape[:-2] + matrix.shape).astype(x.dtype)
  multiply = jax.custom_jvp(lambda x: _plain(stack, x))
  multiply.defjvps(lambda dx, *_: _flipped(stack.mT.copy(), dx))
  return multiply(x)


def spread(x: jax.Array, shape: tuple[int, ...]) -> jax.Array:
  """Broadcasts over leading axes. Its gradient, a sum, runs as a product."""
  # XLA would turn a product with a single row back into its slower sum.
  ones = np.zeros((2, int(np.prod(shape)) // x.size), x.dtype)
  ones[0] = 1

  def tangent(dx: jax.Array, *_: jax.Array) -> jax.Array:
    return _flipped(ones, jnp.stack([dx.ravel()] * 2)).reshape(shape)

  broadcast = jax.custom_jvp(lambda x: jnp.broadcast_to(x, shape))
  broadcast.defjvps(tangent)
  return broadcast(x)
