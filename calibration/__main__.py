"""Runs the long checks: `python -m calibration [NAME ...]`, or all of them."""

import subprocess
import sys
from pathlib import Path

names = sys.argv[1:] or [path.stem for path in sorted(Path(__file__).parent.glob("[!_.]*"))]
failed = []
for name in names:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"calibration.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Missed: {', '.join(failed)}" if failed else 0)
