"""Records in tests/golden.safetensors what our DFoT and sampler give, if they first match their authors' outputs.

Those outputs are in ../shared, which users lack. The recorded ones let their test runs check the same thing.
"""

import os
import subprocess
import sys
from pathlib import Path

from safetensors.torch import save_file

TESTS = Path(__file__).resolve().parents[1] / "tests"

if __name__ == "__main__":
    parity = [sys.executable, "-m", "pytest", "-q", TESTS / "test_parity.py"]
    if subprocess.run(parity, env=os.environ | {"CI": "1"}).returncode:  # with CI set, a missing ../shared fails
        sys.exit("The parity tests did not pass, so nothing was recorded.")
    sys.path.insert(0, str(TESTS))
    from support import golden

    save_file({name: golden.output(name).half().contiguous() for name in golden.RUNS}, golden.FILE)
    print(f"Recorded {len(golden.RUNS)} outputs in {golden.FILE}.")
