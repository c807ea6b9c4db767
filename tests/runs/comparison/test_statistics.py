import random
from fractions import Fraction
from itertools import product
from math import comb
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swemem_plugin.runs.comparison.statistics import holm, mean_difference, resolve_rate, sign_flip_test


@pytest.mark.parametrize(
    ("resolved", "total", "low", "high"), [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611)]
)
def test_one_rollout_gives_wilsons_interval(resolved, total, low, high):
    rate = resolve_rate([[n < resolved] for n in range(total)])
    assert (rate.value, rate.low, rate.high) == pytest.approx((resolved / total, low, high), abs=1e-4)


def test_rollouts_that_repeat_each_other_add_no_certainty():
    results = [n < 12 for n in range(30)]
    assert resolve_rate([[result] * 8 for result in results]) == resolve_rate([[result] for result in results])
    assert resolve_rate([[True] * 8] * 5) == resolve_rate([[True]] * 5)


def test_rollouts_that_vary_narrow_the_interval():
    once, often = resolve_rate([[True], [False]] * 15), resolve_rate([[True, False] * 2] * 30)
    assert once.low < often.low < often.value == 0.5 < often.high < once.high


def test_an_instance_counts_once_however_many_rollouts_it_has():
    assert resolve_rate([[True] * 9, [False]]).value == 0.5


@pytest.mark.parametrize(("won", "lost"), [(0, 0), (6, 0), (3, 12), (7, 7), (260, 210)])
def test_one_rollout_gives_mcnemars_exact_test(won, lost):
    tail = sum(comb(won + lost, k) for k in range(min(won, lost) + 1)) / 2 ** (won + lost)
    assert sign_flip_test([1] * won + [-1] * lost + [0] * 40) == pytest.approx(min(1, 2 * tail))


@given(st.lists(st.fractions(-1, 1, max_denominator=6), max_size=8))
def test_the_p_value_is_the_share_of_all_sign_flips(differences):
    totals = [
        sum(map(Fraction.__mul__, differences, signs, strict=True))
        for signs in product((1, -1), repeat=len(differences))
    ]
    expected = fmean(abs(total) >= abs(sum(differences)) for total in totals)
    assert sign_flip_test(list(map(float, differences))) == pytest.approx(expected)


def test_the_paired_interval_is_agresti_and_mins():
    won, lost, n = 16.5, 4.5, 88
    reach = 1.959964 * (won + lost - (won - lost) ** 2 / n) ** 0.5 / n
    difference = mean_difference([1] * 16 + [-1] * 4 + [0] * 66)
    assert difference.value == pytest.approx(12 / 86)
    assert (difference.low, difference.high) == pytest.approx((12 / n - reach, 12 / n + reach))


@pytest.mark.parametrize("rollouts", [1, 5])
def test_equal_arms_seldom_look_different(rollouts):
    rng, covered, alarms = random.Random(0), [], []
    for _ in range(300):
        chances = [rng.betavariate(0.4, 0.6) for _ in range(25)]
        one, other = ([[rng.random() < chance for _ in range(rollouts)] for chance in chances] for _ in range(2))
        rate = resolve_rate(one)
        covered.append(rate.low <= 0.4 <= rate.high)
        alarms.append(sign_flip_test([fmean(a) - fmean(b) for a, b in zip(one, other, strict=True)]) < 0.05)
    assert fmean(covered) > 0.92
    assert fmean(alarms) < 0.06


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
