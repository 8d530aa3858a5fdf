"""What a job's log can say about its failure. The names are part of the public contract.

A line gets the row with the highest priority that matches it; among equals, the first in this table.
"""

from __future__ import annotations

from .jobs import endings, gpus, harmless, memory, network, program, surroundings
from .jobs.gpus import CUDA_ERROR, NOT_A_NUMBER
from .jobs.network import WATCHDOG
from .jobs.signature import (
    ABOUT_A_GPU,
    AMBIGUOUS_TRAIT,
    ENDING,
    EXCEPTION,
    FAULT,
    NOTICE,
    OUT_OF_MEMORY_TRAIT,
    SYMPTOM,
    Signature,
)

SIGNATURES: dict[str, Signature] = {
    **harmless.ROWS,
    **memory.ROWS,
    **gpus.ROWS,
    **network.ROWS,
    **surroundings.ROWS,
    **program.ROWS,
    **endings.ROWS,
}
OUT_OF_MEMORY = tuple(name for name, row in SIGNATURES.items() if OUT_OF_MEMORY_TRAIT in row.traits)
AMBIGUOUS = tuple(name for name, row in SIGNATURES.items() if AMBIGUOUS_TRAIT in row.traits)
OF_A_FAILED_GPU = tuple(name for name, row in SIGNATURES.items() if ABOUT_A_GPU in row.traits)

LONGEST_WATCHDOG_S = 1800  # PyTorch's default before 2.2; since then it is 600
CAPTURE_MORE = (
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET,COLL NCCL_DEBUG_FILE=nccl-$SLURM_JOB_ID-%h-%p.log",
    "TORCH_NCCL_DESYNC_DEBUG=1 TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1",
    "PYTHONFAULTHANDLER=1 PYTHONUNBUFFERED=1",
)

__all__ = [
    "AMBIGUOUS",
    "CAPTURE_MORE",
    "CUDA_ERROR",
    "ENDING",
    "EXCEPTION",
    "FAULT",
    "LONGEST_WATCHDOG_S",
    "NOTICE",
    "NOT_A_NUMBER",
    "OF_A_FAILED_GPU",
    "OUT_OF_MEMORY",
    "SIGNATURES",
    "SYMPTOM",
    "WATCHDOG",
    "Signature",
]
