"""Coverage-guided fuzzing of every parser. Arguments go to libFuzzer; an input's first byte chooses the parser."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ansible_collections"]):
    from tests.fuzz.targets import SAMPLE_BYTES, targets

FOLDER = Path("build/fuzz")
TARGETS = list(targets().values())

if __name__ == "__main__":
    (FOLDER / "inputs").mkdir(parents=True, exist_ok=True)
    for number, (_, samples) in enumerate(TARGETS):
        for place, sample in enumerate(samples):
            (FOLDER / f"inputs/sample-{number}-{place}").write_bytes(bytes([number]) + sample)
    options = [f"-max_len={SAMPLE_BYTES}", "-timeout=10", f"-artifact_prefix={FOLDER}/"]
    arguments = [sys.argv[0], *options, *(sys.argv[1:] or ["-max_total_time=600"]), str(FOLDER / "inputs")]
    atheris.Setup(arguments, lambda data: data and TARGETS[data[0] % len(TARGETS)][0](data[1:]))
    atheris.Fuzz()
