import math
import struct

import numpy as np
import pytest

import freshwire as fw
from freshwire import teleop


def test_a_deadband_passes_only_what_can_be_felt_or_is_due():
    band = teleop.Deadband(0.1, refresh=1)
    assert band.offer(np.array([0, 2]), now=0) == (0, 2)
    assert band.offer([0, 2.125], now=0.5) is None
    assert band.offer([0, 2.125], now=1) == (0, 2.125)
    assert band.offer([0, 3], now=1) == (0, 3)


def test_bad_samples_and_settings_raise_and_change_nothing():
    band = teleop.Deadband(0.1)
    band.offer([1, 1])
    for bad in [
        lambda: band.offer([math.nan, 5]),
        lambda: band.offer([5, 5, 5]),
        lambda: teleop.Deadband(-1),
        lambda: teleop.Reckoner(math.nan, 0),
        lambda: teleop.Pose([0, 0, 0], [0, 0, 0, 0]),
        lambda: teleop.decode(bytes(8)),
        lambda: teleop.decode(struct.pack("<f", math.inf), 1),
    ]:
        with pytest.raises(fw.InvalidError):
            bad()
    assert band.offer([1, 1]) is None


def test_dead_reckoning_follows_an_even_motion_with_few_messages():
    reckoner, predictor, sent = teleop.Reckoner(0.001, 0.02), teleop.Predictor(horizon=2), 0
    for now in np.arange(1000) / 1000:
        if motion := reckoner.offer(teleop.Pose([0.2 * now, 0, 0]), now):
            predictor.push(teleop.Motion.from_bytes(motion.to_bytes()), 0, now)
            sent += 1
    assert sent < 10
    assert predictor.at(1).distance_to(teleop.Pose([0.2, 0, 0])) < 0.002


def test_an_interpolator_blends_what_was_encoded():
    force = teleop.Interpolator(0.04)
    assert force.at() is None
    assert teleop.encode([1, 0]) == struct.pack("<2f", 1, 0)
    force.push(teleop.decode(teleop.encode([1, 0]), 2), age=0.03, now=10)
    force.push([3, 4], age=0.02, now=10)
    assert force.at(10.015) == pytest.approx((2, 2), abs=1e-3)
