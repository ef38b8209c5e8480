"""Holds the default imputer to its targets in every test, and exits with 1 on a miss. It resumes.

python experiments/gate.py --data_dir=DATA --quick
python experiments/gate.py --data_dir=DATA
python experiments/gate.py --data_dir=DATA --ablate
python experiments/gate.py --data_dir=DATA --tests=field,published --methods=fast,default,effort10
"""

from pathlib import Path

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, flags
from tsjax.studies.benchmarks.suites import FULL
from tsjax.studies.gate import Gate, run_gate

DATA = absl.DEFINE_string(
    "data_dir", None, "Holds field/, real/, ucr/ and published/. Default: TSJAX_DATA."
)
METHODS = absl.DEFINE_list("methods", ["default"], "Such as fast, default or effort10.")
TESTS = absl.DEFINE_list("tests", None, f"From {', '.join(FULL)}. Default: all.")
QUICK = absl.DEFINE_boolean("quick", False, "A few cases, on gaps that no reported figure uses.")
ABLATE = absl.DEFINE_boolean(
    "ablate", False, "Leave out each part in turn, in the first four tests."
)
absl.DEFINE_string("out_dir", "results/gate", "Where the results are written.")


def experiment() -> Report:
    gate = Gate(
        peers_dir=Path(__file__).with_name("peers"),
        data_dir=DATA.value,
        methods=METHODS.value,
        tests=TESTS.value,
        quick=QUICK.value,
        ablate=ABLATE.value,
    )
    return run_gate(gate, cells=flags.cells(), progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)
