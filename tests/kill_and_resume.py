"""Kill `cra train` at random moments, resume it, and compare with an undisturbed run.

Too slow for the quick tests. Run it as `python tests/kill_and_resume.py [KILLS]`.
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import contents

import cra

TRAIN = [
    *(sys.executable, "-m", "cra", "train", "--env=cancer", "--agent=tsvg", "--seeds=3"),
    *("--agent.truncation=10,100", "--env.clock=false,true", "--agent.env_steps=200000"),
    "--save_seconds=0",  # Saving all the time makes a kill in mid-write likely.
]


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("batches/*.npz")}


def main(kills):
    rng, killed, in_mid_write, sweeps = random.Random(0), 0, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        straight = Path(scratch, "straight")
        subprocess.run([*TRAIN, f"--out={straight}"], check=True, capture_output=True)
        while killed < kills:
            out, sweeps = Path(scratch, str(sweeps)), sweeps + 1
            while True:
                before = stamps(out)
                process = subprocess.Popen(
                    [*TRAIN, f"--out={out}"],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                )
                # Most kills wait for a first save, or all would land in the start-up.
                waits = rng.random() < 0.8
                while waits and process.poll() is None and stamps(out) == before:
                    time.sleep(0.01)
                time.sleep(rng.uniform(0, 1.5 if waits else 8))
                if killed < kills:
                    process.send_signal(
                        signal.SIGINT if waits and rng.random() < 0.2 else signal.SIGKILL
                    )
                errors = process.communicate()[1]
                if process.returncode == 0:
                    break
                assert process.returncode in (130, -signal.SIGKILL, -signal.SIGINT), errors
                killed += 1
                in_mid_write += any(out.rglob("*.partial"))
                if (out / "results.nc").exists():
                    cra.load_results(out)
            assert contents(out) == contents(straight), f"sweep {sweeps} differs"
    print(f"{killed} kills, {in_mid_write} in mid-write, over {sweeps} sweeps: every file is equal")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
