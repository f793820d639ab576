"""Meshes and point clouds, checked and brought into the unit sphere."""

import dataclasses
import io
import re
from typing import Any

import numpy as np

from equivariance.errors import InputError

SUFFIXES = ('.off', '.obj', '.ply', '.stl', '.glb')
MAX_FACES = 20_000_000


@dataclasses.dataclass(frozen=True)
class Shape:
  """Vertices (V, 3) with z up, and triangles (F, 3). A cloud has none."""

  vertices: np.ndarray
  faces: np.ndarray

  @classmethod
  def of(cls, vertices: Any, faces: Any = (), up: str = 'z') -> 'Shape':
    """Centres the bounding box, and scales the farthest vertex to 1."""
    vertices = np.asarray(vertices, float)
    faces = np.reshape(faces, (-1, 3)).astype(int)
    if vertices.shape[1:] != (3,) or not len(vertices):
      raise InputError('It has no vertices (V, 3): export it again.')
    if max(len(faces), len(vertices)) > MAX_FACES:
      raise InputError(
        f'It has over {MAX_FACES:,} faces or points: simplify it.'
      )
    if faces.size and not 0 <= faces.min() <= faces.max() < len(vertices):
      raise InputError(
        'A face names a vertex that is missing: export it again.'
      )
    if not np.isfinite(vertices).all():
      raise InputError('It has NaN or infinite vertices: remove them.')
    used = vertices[np.bincount(faces.ravel(), minlength=len(vertices)) > 0]
    used = used if faces.size else vertices
    centre = (used.min(0) + used.max(0)) / 2
    if not (radius := np.linalg.norm(used - centre, axis=1).max()):
      raise InputError('All its vertices are one point: export it again.')
    # Unused vertices may lie anywhere, even behind a camera.
    vertices = ((vertices - centre) / radius).clip(-1, 1)
    return cls(
      np.roll(vertices, 2 - 'xyz'.index(up), 1).astype(np.float32), faces
    )


def is_mesh(name: str) -> bool:
  return name.lower().endswith(SUFFIXES)


def read_shape(content: bytes, name: str, up: str = 'z') -> Shape:
  """Reads a file's geometry. `name` gives its format. GLB always has y up."""
  import trimesh

  if not content.strip():
    raise InputError('The file is empty: export it again.')
  kind = name.lower().rpartition('.')[2]
  try:
    scene = trimesh.load_scene(
      io.BytesIO(content), kind, process=False, skip_materials=True
    )
    pieces: Any = scene.dump()
    pieces = [piece for piece in pieces if len(piece.vertices)]
  except Exception as error:  # trimesh's readers fail with many types.
    raise InputError(
      f'It is a broken mesh ({error}): export it again.'
    ) from error
  if not pieces:
    raise InputError('It is an empty mesh: export it again.')
  # trimesh takes whatever faces are left in an OFF file.
  counts = re.search(
    rb'^(?:\xef\xbb\xbf)?C?OFF\s*\d+\s+(\d+)', content[:4096], re.MULTILINE
  )
  if (
    kind == 'off'
    and counts
    and len(getattr(pieces[0], 'faces', ())) < int(counts[1])
  ):
    raise InputError('It is cut off before its last face: copy it again.')
  starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
  faces = [
    np.reshape(getattr(piece, 'faces', ()), (-1, 3)) + start
    for piece, start in zip(pieces, starts, strict=False)
  ]
  vertices = np.concatenate([piece.vertices for piece in pieces])
  return Shape.of(vertices, np.concatenate(faces), 'y' if kind == 'glb' else up)
