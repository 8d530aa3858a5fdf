"""One made-up failure of each kind: its lines, and its cause, signature, ending and retry."""


def traceback(last):
    return f'Traceback (most recent call last):\n  File "/work/train.py", line 31, in main\n    step(batch)\n{last}\n'


FIX, ELSEWHERE = "after_a_fix", "other_nodes"
RAISED = {
    "KeyError: 'labels'": ("user", "python_exception", FIX),
    "ModuleNotFoundError: No module named 'apex'": ("user", "import_error", FIX),
    "FileNotFoundError: [Errno 2] No such file or directory: 'a.json'": ("user", "missing_file", FIX),
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB": ("user", "cuda_oom", FIX),
    "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory": ("user", "cuda_oom", FIX),
    "OSError: [Errno 28] No space left on device: '/tmp/x'": ("storage", "disk_full", FIX),
    "OSError: [Errno 122] Disk quota exceeded": ("storage", "disk_quota", FIX),
    "OSError: [Errno 116] Stale file handle": ("storage", "stale_file_handle", ELSEWHERE),
    "OSError: [Errno 5] Input/output error": ("storage", "io_error", ELSEWHERE),
    "RuntimeError: PytorchStreamReader failed reading zip archive": ("storage", "checkpoint_damaged", FIX),
    "RuntimeError: CUDA error: uncorrectable ECC error encountered": ("hardware", "cuda_uncorrectable_ecc", ELSEWHERE),
    "pynvml.NVMLError_GpuIsLost: GPU is lost": ("hardware", "gpu_lost", ELSEWHERE),
    "AssertionError: expected 8 GPUs, found 7": ("config", "no_gpu", FIX),
    "RuntimeError: No CUDA GPUs are available": ("config", "no_gpu", FIX),
    "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable": ("config", "gpu_busy", ELSEWHERE),
    "ImportError: ext.so: undefined symbol: _ZN3c10": ("config", "library_mismatch", FIX),
    "OSError: [Errno 98] Address already in use": ("config", "port_in_use", ELSEWHERE),
    "RuntimeError: unable to write to file </torch_7_1>: No space left on device (28)": (
        "config",
        "shared_memory",
        FIX,
    ),
    "DistStoreError: Timed out after 601 seconds waiting for clients": (
        "communication",
        "rendezvous_failure",
        ELSEWHERE,
    ),
    "RuntimeError: Rank 9, node n2, device 1, iteration 7: found NaN in loss": ("unknown", "nan_or_inf", ELSEWHERE),
    "RuntimeError: the flux capacitor gave up": ("unknown", "unknown_exception", None),
    "acme.Meltdown: the flux capacitor gave up": ("unknown", "unknown_exception", None),
}
PRINTED = {
    "slurm_script: line 9: torchrun: command not found": ("user", "shell_error", "failed", FIX),
    "train.py: error: unrecognized arguments: --fast": ("user", "bad_arguments", "failed", FIX),
    "  what():  std::bad_alloc": ("user", "host_oom", "failed", FIX),
    "pyxis: couldn't start container": ("config", "container_start", "failed", ELSEWHERE),
    "NCCL WARN MNNVL (cliqueSize 8) is available but not working": ("config", "imex_not_ready", "failed", ELSEWHERE),
    "NCCL WARN NET/OFI Request 0x7f completed with error": ("communication", "libfabric_error", "failed", ELSEWHERE),
    "rc_verbs.c:63 UCX  ERROR send completion with error": ("communication", "ucx_error", "failed", ELSEWHERE),
    "*** An error occurred in MPI_Init": ("communication", "mpi_error", "failed", ELSEWHERE),
    "*** JOB 9 ON n1 CANCELLED AT 2026-03-01T12:00:00 DUE TO TIME LIMIT ***": (
        "user",
        "slurm_time_limit",
        "time_limit",
        FIX,
    ),
    "*** JOB 9 ON n1 CANCELLED AT 2026-03-01T12:00:00 DUE TO PREEMPTION ***": ("none", None, "preempted", "anywhere"),
    "*** JOB 9 ON n1 CANCELLED AT 2026-03-01T12:00:00 DUE TO JOB REQUEUE ***": ("none", None, "cancelled", "anywhere"),
    "*** JOB 9 ON n1 CANCELLED AT 2026-03-01T12:00:00 ***": ("none", None, "cancelled", None),
    "=>> PBS: job killed: walltime 3612 exceeded limit 3600": ("user", "time_limit", "time_limit", FIX),
    "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.": ("user", "host_oom", "failed", FIX),
    "The node was low on resource: memory.": ("unknown", "evicted", "preempted", ELSEWHERE),
    "failed (exitcode: -9) local_rank: 2 (pid: 7) of binary: python": ("unknown", "killed", "signal", None),
    "['python', 'train.py'] exits with return code = 1": ("unknown", "exit_status", "failed", None),
    "mpirun noticed that rank 3 on node n2 exited on signal 11": ("unknown", "segmentation_fault", "signal", None),
    "srun: error: n2: task 1: Segmentation fault": ("unknown", "slurm_task_failure", "signal", None),
    "A worker died or was killed while executing a task": ("unknown", "worker_died", "failed", None),
}
FAILURES = {
    **{traceback(last): (cause, name, "failed", retry) for last, (cause, name, retry) in RAISED.items()},
    **{f"{line}\n": verdict for line, verdict in PRINTED.items()},
}
