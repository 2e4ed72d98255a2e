"""Data-parallel training under mpirun, judged live and from the traces."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.csv"
MPIRUN = ["mpirun", "-n", "4", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
ONE_MACHINE = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]


def start(build, folder, *arguments):
    program = build / "tests/tools/data_parallel"
    return subprocess.Popen(
        [*MPIRUN, *ONE_MACHINE, program, DIGITS, folder, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.fixture
def summary(tensorvigil, tmp_path):
    def run(*options, status):
        return json.loads(
            tensorvigil("summary", tmp_path, "--json", *options, status=status).stdout
        )

    return run


@pytest.fixture
def train(build, tmp_path):
    """Gives what each rank saw live: its lines, by their first word."""

    def run(*arguments, survives=True):
        job = start(build, tmp_path, *arguments)
        output, _ = job.communicate(timeout=120)
        assert (job.returncode == 0) == survives, output
        ranks = []
        for path in sorted(tmp_path.glob("rank-*.txt")):
            rows = [line.split(" ") for line in path.read_text().splitlines()]
            ranks.append(SimpleNamespace(**{row[0]: row[1:] for row in rows}))
        assert len(ranks) == (4 if survives else 0)
        return ranks

    return run


def places(verdict):
    return [(found["kind"], found["step"], found["rank"]) for found in verdict["findings"]]


def analysis(verdict, kind):
    [only] = [each for each in verdict["analyses"] if each["kind"] == kind]
    return only


@pytest.mark.parametrize("options", [[], ["unattached"]])
def test_a_healthy_job_learns_in_silence_and_its_shards_add_up(train, summary, options):
    ranks = train("none", *options)
    assert float(ranks[0].accuracy[0]) > 0.85
    for rank in ranks:
        assert rank.step == ["120"]
        assert set(vars(rank)) - {"sharded"} == {"step", "accuracy", "moment"}

    verdict = summary(status=0)
    assert [found for found in verdict["findings"] if found["severity"] != "Low"] == []
    assert "compared agree" in analysis(verdict, "ranks")["headline"]
    assert {row["ending"] for row in analysis(verdict, "ranks")["rows"]} == {"ended"}
    assert verdict["audit"]["tensor_conflicts"] == []
    whole = np.array(ranks[0].moment, dtype=np.float64)
    [row] = analysis(verdict, "sharded_tensors")["rows"]
    assert (row["count"], row["min"], row["max"]) == (640, whole.min(), whole.max())
    assert row["stddev"] == pytest.approx(whole.std(), rel=1e-5)
    assert row["l2_norm"] == pytest.approx(np.linalg.norm(whole), rel=1e-5)
    for rank in [] if options else ranks:
        assert float(rank.sharded[1]) == pytest.approx(whole.std(), rel=1e-5)


def test_the_check_changes_no_weight(train):
    assert train("none")[0].moment == train("none", "unattached")[0].moment


@pytest.mark.parametrize(("options", "stop"), [([], 20), (["early"], 20), (["sparse"], 23)])
def test_a_nan_is_traced_to_its_rank_and_all_stop_together(train, summary, options, stop):
    for rank in train("nan", *options):
        assert rank.step == [str(stop)]
        assert rank.rank_non_finite == [str(stop), "2", "input"]
    verdict = summary(status=1)
    assert places(verdict)[:2] == [("rank_non_finite", stop, 2), ("non_finite", 20, 2)]
    assert verdict["findings"][1]["index"] == [3, 5]
    assert [kind for kind, _, _ in places(verdict)].count("non_finite") == 1
    assert verdict["first_cause"]["evidence"]["ranks_affected"] == (1 if "early" in options else 4)


def test_an_early_check_keeps_the_nan_from_the_other_ranks(train):
    ranks = train("nan", "early")
    assert [hasattr(rank, "non_finite") for rank in ranks] == [False, False, True, False]
    assert np.isfinite(np.array(ranks[0].moment, dtype=np.float64)).all()


@pytest.mark.parametrize(
    ("fault", "step", "rank", "advice"),
    [
        ("rate", 20, 2, "learning rate"),
        ("seed", 0, 2, "Broadcast"),
        ("unreduced", 20, -1, "reduced"),
    ],
)
def test_replicas_that_drift_are_stopped(train, summary, fault, step, rank, advice):
    for each in train(fault):
        assert each.step == [str(step)]
        assert each.replica_drift[:2] == [str(step), str(rank)]
    cause = summary(status=1)["first_cause"]
    assert (cause["kind"], cause["step"], cause["recorded"]) == ("replica_drift", step, True)
    assert advice in cause["advice"]
    assert fault != "unreduced" or (cause["site"], cause["rank"]) == ("fc2.bias", None)


def test_a_straggler_is_named_with_its_wait_for_input(train, summary):
    for rank in train("slow"):
        assert rank.straggler[1:] == ["2", "rank", "2"]
    verdict = summary(status=0)
    assert "data loader" in verdict["first_cause"]["advice"]
    assert analysis(verdict, "ranks")["rows"][0]["rank"] == 2
    info = verdict["debug_info"]
    [issue] = info["performance_issues"]
    assert issue["issue_type"] == "SynchronizationOverhead"
    assert info["health_metrics"]["performance_health"] == pytest.approx(1 - issue["impact"])


@pytest.mark.parametrize(
    ("fault", "kind", "status"),
    [("nan", "rank_non_finite", 1), ("rate", "replica_drift", 1), ("slow", "straggler", 0)],
)
def test_the_traces_alone_give_the_same_findings(train, summary, fault, kind, status):
    train(fault, "unattached")
    cause = summary(status=status)["first_cause"]
    assert (cause["kind"], cause["rank"], cause["recorded"]) == (kind, 2, False)
    assert cause["step"] == 20 or (fault == "slow" and 20 < cause["step"] < 60)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("order", 'entered "all_reduce" of "fc2.bias" in step 20, where 3 ranks entered'),
        (
            "shape",
            'gave f32 [100, 1] to "all_reduce" of "fc2.weight", where 3 ranks gave f32 [10, 10]',
        ),
    ],
)
def test_collectives_that_differ_are_named(train, summary, fault, words):
    train(fault)
    verdict = summary(status=1)
    assert places(verdict)[0] == ("collective_mismatch", 20, 2)
    assert words in verdict["first_cause"]["message"]


def assert_whole(folder, verdict):
    for rank in (0, 1, 3):
        lines = [json.loads(line) for line in (folder / f"rank-{rank}.jsonl").open()]
        assert [line["step"] for line in lines if line["kind"] == "step"] == list(range(20))
        assert (lines[-1]["kind"], lines[-1]["step"]) == ("collective", 20)
    assert places(verdict) == [("lost_rank", 20, 2)]
    assert '"fc1.weight" in step 20, which 3 ranks had entered' in verdict["first_cause"]["message"]


def test_a_killed_rank_is_named_and_the_other_traces_are_whole(train, summary, tmp_path):
    train("killed", survives=False)
    verdict = summary(status=1)
    assert_whole(tmp_path, verdict)
    assert verdict["first_cause"]["message"].startswith("was killed")


def test_a_hung_rank_is_named_while_the_job_lives(build, summary, tmp_path):
    def has_come(rank):
        path = tmp_path / f"rank-{rank}.jsonl"
        return path.exists() and '"collective","step":20,' in path.read_text()

    job = start(build, tmp_path, "hung")
    try:
        deadline = time.monotonic() + 90
        while not all(map(has_come, (0, 1, 3))) and time.monotonic() < deadline:
            time.sleep(0.05)
        config = tmp_path / "config.json"
        for seconds, status in ((3600, 0), (0, 1)):
            part = {"communication_timeout_secs": seconds}
            config.write_text(json.dumps({"distributed_debugging_config": part}))
            verdict = summary("--config", config, status=status)
            assert ("still running" in str(analysis(verdict, "ranks")["notes"])) == (status == 0)
        assert_whole(tmp_path, verdict)
        assert verdict["first_cause"]["message"].startswith("hangs")
    finally:
        os.kill(job.pid, signal.SIGTERM)
        job.communicate(timeout=60)


def test_a_restarted_job_is_judged_apart_from_the_first(train, summary, tensorvigil, tmp_path):
    train("nan")
    train("none")
    assert places(summary(status=1))[0] == ("rank_non_finite", 20, 2)
    assert summary("--last", status=0)["run"]["runs"] == 4
    assert "over 8 ranks, 2 starts" in tensorvigil("summary", tmp_path, status=1).stdout
    alone = tensorvigil("summary", tmp_path / "rank-1.jsonl", "--last").stdout
    assert "This is rank 1 of 4" in alone


def test_a_rank_that_is_killed_before_its_first_probe_is_named(train, summary):
    train("stillborn", survives=False)
    assert places(summary(status=1)) == [("lost_rank", 0, 2)]
