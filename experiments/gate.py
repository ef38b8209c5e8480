"""Checks that the default imputer has not become less accurate, and exits with 1 if it has.

python experiments/gate.py --quick --tests=generated
python experiments/gate.py --data_dir=DATA --quick
python experiments/gate.py --data_dir=DATA
python experiments/gate.py --data_dir=DATA --ablate
python experiments/gate.py --data_dir=DATA --tests=field,published --methods=fast,default,effort10
"""

from pathlib import Path

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, flags
from tsjax.studies.gate import Gate, run_gate
from tsjax.studies.gate.suites import FULL, QUICK

DATA = absl.DEFINE_string(
    "data_dir", None, "The folder of field/, real/, ucr/ and published/. Default: TSJAX_DATA."
)
METHODS = absl.DEFINE_list("methods", ["default"], "Such as fast, default or effort10.")
TESTS = absl.DEFINE_list("tests", None, f"From {', '.join(FULL)}. Default: all.")
IS_QUICK = absl.DEFINE_boolean("quick", False, f"Run the short tests instead: {', '.join(QUICK)}.")
ABLATE = absl.DEFINE_boolean(
    "ablate", False, "Leave out each part in turn, in the first four tests."
)
absl.DEFINE_string("out_dir", "results/gate", "Where the results are written.")


def experiment() -> Report:
    """Returns the report of the gate that the flags describe."""
    gate = Gate(
        peers_dir=Path(__file__).with_name("peers"),
        data_dir=DATA.value,
        methods=METHODS.value,
        tests=TESTS.value,
        quick=IS_QUICK.value,
        ablate=ABLATE.value,
    )
    return run_gate(gate, cells=flags.cells(), progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)
