"""The timings of `diff`, and differential_debugging_config."""

import json

import pytest
import traces
from diff_cases import normal

X = normal(8, 32)
BEFORE = {
    "slower": [1000, 1100, 950, 1020, 990, 1060, 970, 1010],
    "faster": [5000, 5200, 4900, 5100, 5050],
    "slightly": [10000, 10010, 9990, 10005, 9995],
    "by chance": [200, 260, 180, 240, 210, 190],
    "same": [700, 900, 650, 3000, 720],
    "once": [10],
}
AFTER = {
    "slower": [1500, 1320, 1710, 1440, 1600, 1385],
    "faster": [4000, 4300, 3900, 4100],
    "slightly": [10200, 10210, 10190, 10205, 10195],
    "by chance": [250, 300, 220, 280, 260, 235],
    "same": [710, 880, 2500, 690],
    "once": [1000],
}
# scipy.stats.ttest_ind(log(before), log(after), equal_var=False).pvalue
SCIPY = {
    "slower": 4.48844707276e-05,
    "faster": 0.000491100672148,
    "slightly": 1.69179343081e-10,
    "by chance": 0.0279018037129,
    "same": 0.92047219446,
}


def timed(path, ops, step_times=(), values=X, facts=None):
    lines = [{"kind": "fact", "key": key, "value": value} for key, value in (facts or {}).items()]
    lines.append(traces.tensor(0, "x", values))
    op = {"kind": "op", "step": 0, "type": "matmul", "inputs": [], "time": 1}
    lines += [op | {"name": name, "nanoseconds": t} for name, times in ops.items() for t in times]
    ends = [1 + sum(step_times[:step]) for step in range(len(step_times) + 1)]
    return traces.write(path, lines + [traces.end_step(i, time=t) for i, t in enumerate(ends)])


@pytest.fixture
def compare(diff, tmp_path):
    def run(status=0, values=X, **settings):
        config = tmp_path / "config.json"
        config.write_text(json.dumps({"differential_debugging_config": settings}))
        before = timed(tmp_path / "a.jsonl", BEFORE, facts={"build_id": "1", "model": "m"})
        after = timed(tmp_path / "b.jsonl", AFTER, (), values, {"build_id": "2", "model": "m"})
        return diff(before, after, "--config", config, status=status)

    return run


def flagged(result, key):
    return {each["name"] for each in result["timings"] if each[key]}


def test_p_values_are_scipys_and_holm_adjusts_them(compare):
    found = {each["name"]: each for each in compare()["timings"]}
    assert found.pop("once")["p_value"] is None
    assert {name: each["p_value"] for name, each in found.items()} == pytest.approx(SCIPY, 1e-8, 0)
    highest = 0
    for rank, name in enumerate(sorted(SCIPY, key=SCIPY.get)):
        highest = min(1, max(highest, SCIPY[name] * (len(SCIPY) - rank)))
        assert found[name]["adjusted_p_value"] == pytest.approx(highest, 1e-8, 0)


def test_a_change_is_significant_and_large(compare):
    assert SCIPY["by chance"] < 0.05
    assert flagged(compare(), "changed") == {"slower", "faster"}
    assert flagged(compare(), "regression") == {"slower"}
    assert "slightly" in flagged(compare(performance_delta_threshold=1), "changed")
    assert "by chance" in flagged(compare(significance_threshold=0.2), "changed")


def test_steps_are_timed_between_their_ends(diff, tensorvigil, tmp_path):
    sides = [timed(tmp_path / f"{i}.jsonl", {}, t["slower"]) for i, t in enumerate([BEFORE, AFTER])]
    (step,) = diff(*sides, status=0)["timings"]
    assert (step["is_step"], step["reference_count"], step["run_count"]) == (True, 8, 6)
    assert step["p_value"] == pytest.approx(SCIPY["slower"], 1e-8, 0)
    assert "Regression: A step takes 1.47 times as long" in tensorvigil("diff", *sides).stdout


def test_every_switch_takes_effect(compare):
    assert compare()["changed_facts"] == [{"key": "build_id", "reference": "1", "run": "2"}]
    assert compare(enable_version_diff=False)["changed_facts"] == []
    assert compare(enable_performance_delta=False)["timings"] == []
    assert flagged(compare(enable_ab_analysis=False), "p_value") == set()
    assert flagged(compare(enable_regression_detection=False), "regression") == set()
    assert compare(values=X * 2, enable_model_comparison=False)["tensors"] == []
    assert "2 or more" in compare(2, max_comparison_models=1)
    assert "no times" in compare(2, enable_model_comparison=False, enable_performance_delta=False)


def test_sensitivity_moves_the_limits(compare):
    compare(0, X + 1e-5)
    compare(1, X + 1e-5, regression_sensitivity=1)
    compare(1, X + 1e-4)
    compare(0, X + 1e-4, regression_sensitivity=0.4)
