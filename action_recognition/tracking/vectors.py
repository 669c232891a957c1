"""Arithmetic on single vectors, for which NumPy's overhead would outweigh the work."""

import math

from action_recognition.base.readings import Quaternion, Vector

ORIGIN: Vector = (0.0, 0.0, 0.0)


def add(a: Vector, b: Vector, scale: float = 1.0) -> Vector:
    """a + scale·b"""
    return (a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2])


def difference(a: Vector, b: Vector, scale: float = 1.0) -> Vector:
    """scale·(a - b)"""
    return (scale * (a[0] - b[0]), scale * (a[1] - b[1]), scale * (a[2] - b[2]))


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def between(a: Vector, b: Vector, share: float) -> Vector:
    return add(a, difference(b, a), share)


def rotate(vector: Vector, rotation: Quaternion) -> Vector:
    """Turn `vector` by a quaternion of any non-zero length."""
    axis, real = rotation[:3], rotation[3]
    turned = cross(axis, add(cross(axis, vector), vector, real))
    return add(vector, turned, 2 / math.hypot(*rotation) ** 2)
