"""Ranks' traces that are written here from the format's description."""

import json
import resource

import pytest
from traces import BEGAN, header, tensor


def collective(step, name, group=""):
    return {"kind": "collective", "step": step, "name": name, "type": "all_reduce", "group": group}


def step_end(step):
    return {"kind": "step", "step": step, "time": (step + 1) * 10**7}


def end(step):
    return {"kind": "end", "step": step, "time": (step + 1) * 10**7}


def write_rank(folder, rank, size, lines, segment=1, began=BEGAN):
    facts = [
        {"kind": "fact", "key": key, "value": str(value)}
        for key, value in (("rank", rank), ("world_size", size))
    ]
    name = f"rank{rank}.jsonl" if segment == 1 else f"rank{rank}.segment-{segment}.jsonl"
    start = header(f"run{rank}", segment, began=began)
    (folder / name).write_text("".join(json.dumps(line) + "\n" for line in [start, *facts, *lines]))


def sound_steps(steps, weight=1.0):
    return [
        line
        for step in steps
        for line in (
            collective(step, f"g{step}"),
            tensor(step, "w", [weight + step, 2], "parameter"),
            step_end(step),
        )
    ]


@pytest.fixture
def verdict(tensorvigil, tmp_path):
    def run(*options, status):
        done = json.loads(
            tensorvigil("summary", tmp_path, "--json", *options, status=status).stdout
        )
        done["places"] = [(each["kind"], each["step"], each["rank"]) for each in done["findings"]]
        done["notes"] = " ".join(note for each in done["analyses"] for note in each["notes"])
        return done

    return run


def test_the_first_rank_is_told_by_its_place_and_not_by_its_clock(verdict, tmp_path):
    nan = float("nan")
    for rank in range(3):
        lines = [
            tensor(0, "x", [nan if rank == 1 else 0]),
            collective(0, "g"),
            tensor(0, "g", [nan], "gradient"),
            step_end(0),
            end(1),
        ]
        write_rank(tmp_path, rank, 3, lines, began=BEGAN + (10**9 if rank == 1 else 0))
    assert verdict(status=1)["places"] == [("rank_non_finite", 0, 1), ("non_finite", 0, 1)]


def test_a_rank_that_waits_for_the_lost_one_is_not_blamed(verdict, tmp_path):
    # Rank 3 is lost. Rank 2 waits for it in their pair, and so never comes to the reduction of all.
    for rank in range(4):
        pair = f"pair{rank // 2}"
        lines = [collective(0, "a", pair), collective(0, "g"), step_end(0)]
        lines += [collective(1, "a", pair), collective(1, "g")][: (2, 2, 1, 0)[rank]]
        write_rank(tmp_path, rank, 4, lines)
    assert verdict(status=1)["places"] == [("lost_rank", 1, 3)]


def test_groups_that_are_entered_in_opposite_orders_are_a_deadlock(verdict, tmp_path):
    for rank, group in enumerate("ab"):
        lines = [collective(0, "x", "a"), collective(0, "x", "b"), step_end(0)]
        write_rank(tmp_path, rank, 2, [*lines, collective(1, "x", group)])
    [found] = verdict(status=1)["findings"]
    assert found["kind"] == "collective_mismatch"
    assert 'group "a"' in found["message"] and 'group "b"' in found["message"]


def test_a_rank_whose_data_runs_out_first_is_named(verdict, tmp_path):
    write_rank(tmp_path, 0, 2, [*sound_steps(range(3)), collective(3, "g3")])
    write_rank(tmp_path, 1, 2, [*sound_steps(range(3)), end(3)])
    assert verdict(status=1)["first_cause"]["message"].startswith("ended its run early")


def test_a_job_that_is_killed_whole_blames_nobody(verdict, tmp_path):
    for rank in (0, 1, 3):
        write_rank(tmp_path, rank, 4, [*sound_steps(range(3)), collective(3, "g3")])
    notes = verdict(status=0)["notes"]
    assert "no rank can be blamed" in notes
    assert "No trace was given for rank 2 of 4" in notes


@pytest.mark.parametrize("drift", [0, 0.5])
def test_ranks_that_rotated_at_different_steps_are_matched_again(verdict, tmp_path, drift):
    for rank in range(3):
        write_rank(tmp_path, rank, 3, sound_steps(range(2 + rank)))
        late = sound_steps(range(10 - rank, 15)) + sound_steps([15], 1 + drift * (rank == 1))
        write_rank(tmp_path, rank, 3, [*late, end(16)], segment=5)
    done = verdict(status=int(drift > 0))
    assert done["places"] == ([("replica_drift", 15, 1)] if drift else [])
    assert "gaps" in done["notes"]


@pytest.mark.parametrize(
    ("flag", "kind"),
    [
        ("enable_gradient_sync_monitoring", "replica_drift"),
        ("enable_communication_monitoring", "collective_mismatch"),
    ],
)
def test_a_flag_switches_its_check_off(verdict, tmp_path, flag, kind):
    for rank in range(3):
        lines = [*sound_steps([0], 1 + (rank == 2)), collective(1, f"g{rank == 2}"), end(1)]
        write_rank(tmp_path, rank, 3, lines)
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"distributed_debugging_config": {flag: False}}))
    kinds = {each[0] for each in verdict(status=1)["places"]}
    assert kinds - {each[0] for each in verdict("--config", config, status=1)["places"]} == {kind}


def test_more_ranks_than_the_usual_limit_of_open_files(verdict, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for rank in range(100):
        write_rank(tmp_path, rank, 100, [*sound_steps([0, 1], 1 + (rank == 77)), end(2)])
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
    try:
        assert verdict(status=1)["places"] == [("replica_drift", 0, 77)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_the_settings_that_a_job_recorded_hold_for_its_merge(verdict, tmp_path):
    for tolerance, status in (("1e-5", 1), ("0.1", 0)):
        for rank in range(2):
            fact = {"kind": "fact", "key": "drift_tolerance", "value": tolerance}
            write_rank(tmp_path, rank, 2, [fact, *sound_steps([0], 1 + rank / 100), end(1)])
        assert len(verdict(status=status)["findings"]) == status


@pytest.mark.parametrize("kind", ["all_gather", "all_gatherv"])
def test_another_shape_does_not_hide_a_lost_rank(verdict, tmp_path, kind):
    for rank in range(3):
        ragged = collective(0, "x") | {"type": kind, "dtype": "f32", "shape": [4 + (rank == 1)]}
        write_rank(tmp_path, rank, 3, [ragged, step_end(0), collective(1, "g")][: 3 - (rank == 2)])
    mismatch = [] if kind.endswith("v") else [("collective_mismatch", 0, 1)]
    assert verdict(status=1)["places"] == [*mismatch, ("lost_rank", 1, 2)]
