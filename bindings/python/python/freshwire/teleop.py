"""Filters that send less of a sampled signal, and rebuild it at the receiver.

A force or a velocity goes through a `Deadband` at the sender, and is held or goes through an
`Interpolator` at the receiver. A pose goes through a `Reckoner`, then a `Predictor`.

A vector is any sequence of up to 32 numbers. `now` is a reading of `time.monotonic()`, by default
the present one. A sample with a NaN or an infinity raises `InvalidError` and changes nothing.
"""

from ._native import Deadband, Interpolator, Motion, Pose, Predictor, Reckoner, decode, encode

__all__ = [
    "Deadband",
    "Interpolator",
    "Motion",
    "Pose",
    "Predictor",
    "Reckoner",
    "decode",
    "encode",
]
