"""The trajectories study on 1,000 and on 10,000 simulated patients, each in its own process."""

import json
import subprocess
import sys

STUDY = """
import json, resource, sys, time
import venule as vn
from venule_plugins.datasets.ich.cohort import CLINICAL, TREATMENTS

def study(patients):
    scans = vn.dataset("ich-scans", patients=patients)
    start = time.process_time()
    result = vn.trajectories(
        scans,
        value="edema",
        others=["hematoma"],
        curves={"squared": {"model": "gaussian"}, "LAR": {"model": "gaussian", "loss": "absolute"}},
        subgroups={"kind": {"features": CLINICAL, "estimator": {"use": "k-means", "clusters": 3}}},
        treatments={"columns": TREATMENTS, "summaries": ["minimum slope", "mean decline"]},
        jobs=1,
    )
    result.findings()
    return result, time.process_time() - start

vn.estimator("personal-curve").fit(range(300), range(300), [k % 30 for k in range(300)])  # compiles
result, seconds = study(int(sys.argv[1]))
weights = result.weights.xs("all").reset_index()
print(json.dumps({
    "seconds": seconds,
    "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    "associated": sorted(set(weights.treatment[weights.finding == "associated"])),
    "subgroups": result.comparisons.finding["kind", "squared"],
    "coverage": result.coverage,
}))
"""


def test_ten_times_the_patients():
    seconds = []
    for patients in (1000, 10_000):
        command = [sys.executable, "-c", STUDY, str(patients)]
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"\n{patients:,} patients: {found['seconds']:.1f} s, {found['megabytes']:.0f} MB")
        seconds.append(found["seconds"])
        assert found["associated"] == ["drain", "icp_lowering"]
        assert found["subgroups"] == "better"
        assert 0.93 < found["coverage"] < 0.97
        assert found["megabytes"] < 1024
    print(f"{seconds[1] / seconds[0]:.1f}× the CPU time; the target is at most 11×")
