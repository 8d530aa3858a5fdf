"""How a job or one of its processes ended, in the words of schedulers, launchers and the shell."""

from __future__ import annotations

from .signature import (
    ENDING,
    ENDS_A_HOSTS_RUN,
    EXIT_STATUS,
    FAULT,
    FIRST_COME,
    LOST_WORKER,
    MINOR,
    NAMED_FAULT,
    NAMES_NO_CAUSE,
    NO_FAILURE,
    SCHEDULERS,
    SCRIPTS_SAY_IT,
    STOPPED,
    STOPS_THE_JOB,
    SUCCESS,
    WRAPPER,
    Signature,
    Wording,
    in_errors,
    texts,
)

_STOP = (SCHEDULERS, STOPS_THE_JOB)
_TASK = r"srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: "
_NOT_ZERO = r"\W{1,4}(?P<exitcode>[1-9]\d{0,2})\b"
_BY_SIGNAL = "job-stopped"
_HOST = (_TASK, r" on node (?P<host>[\w.-]+) exited")


def _died_of(number: int, name: str) -> tuple[Wording, ...]:
    """How torchrun, DeepSpeed, mpirun, jsrun, multiprocessing and the shell report one signal."""
    return (
        Wording("failed (exitcode: ", rf"failed \(exitcode: -{number}\)(?: local_rank: (?P<local_rank>\d+))?"),
        Wording("exits with return code = ", rf"exits with return code = -{number}\b"),
        Wording("exited on signal ", rf"exited on signal {number}\b"),
        Wording("terminated with signal ", rf"terminated with signal (?:{number}|{name})\b"),
        Wording("KILLED BY SIGNAL: ", rf"KILLED BY SIGNAL: {number}\b"),
        Wording("died with <Signals.", rf"died with <Signals\.{name}"),
    )


# fmt: off
ROWS = {
    "slurm_node_failure": Signature(
        FAULT, NAMED_FAULT, "hardware", "other_nodes", "the failure of a node", "gpu-missing",
        "Find out why the node stopped answering: its journal of the last boot, and its BMC's event log.",
        (Wording("error: Node failure on ", r"error: Node failure on (?P<failed_node>[\w.,\[\]-]*[\w\]])"),
         *texts("DUE TO NODE FAILURE", "State: NODE_FAIL")), (SCHEDULERS,), "node_failure"),
    "slurm_task_crash": Signature(
        ENDING, FIRST_COME, "unknown", None, "a task that crashed or was killed", _BY_SIGNAL,
        "Run it with PYTHONFAULTHANDLER=1. If it was killed, look in the node's kernel log for an OOM kill.",
        (Wording("srun: error: ", rf"{_TASK}(?P<ending>Segmentation fault|Bus error|Illegal instruction|Killed)"),),
        (), "signal", published_as="slurm_task_failure"),
    "segmentation_fault": Signature(
        ENDING, FIRST_COME, "unknown", None, "a segmentation fault", _BY_SIGNAL,
        "Run it with PYTHONFAULTHANDLER=1, which shows where.",
        (*texts("Segmentation fault", "Segfault encountered", "SIGSEGV received", "segmentation fault occurred"),
         *_died_of(11, "SIGSEGV")), (), "signal", _HOST),
    "native_crash": Signature(
        ENDING, FIRST_COME, "unknown", None, "a crash in native code", _BY_SIGNAL,
        "Run it with PYTHONFAULTHANDLER=1. A bus error can be a full /dev/shm or a mapped file that changed, and an "
        "illegal instruction a build for another CPU.",
        (*texts("Bus error", "Illegal instruction", "Floating point exception", "double free or corruption",
                "free(): invalid", "corrupted size vs. prev_size", "stack smashing detected",
                "munmap_chunk(): invalid"),
         *_died_of(7, "SIGBUS"), *_died_of(4, "SIGILL"), *_died_of(8, "SIGFPE")), (), "signal", _HOST),
    "killed": Signature(
        ENDING, FIRST_COME, "unknown", None, "a process that was killed with SIGKILL", _BY_SIGNAL,
        "Look in the node's kernel log for an OOM kill, which is the usual sender.",
        (*_died_of(9, "SIGKILL"), Wording("Killed", r"(?<![A-Za-z] )(?<!\w)Killed(?:  +\S|[ \t]*(?:\n|$))")), (),
        "signal", _HOST),
    "slurm_time_limit": Signature(
        ENDING, STOPPED, "user", "after_a_fix", "the job's time limit", "job-stopped",
        "Ask for more time, or save a checkpoint on --signal. If it had stopped making progress, it hung.",
        texts("DUE TO TIME LIMIT", "State: TIMEOUT"), _STOP, "time_limit"),
    "time_limit": Signature(
        ENDING, STOPPED, "user", "after_a_fix", "the job's time limit", "job-stopped",
        "Ask for more time, or save checkpoints. If it had stopped making progress, it hung.",
        texts("PBS: job killed: walltime", "PBS: job killed: cput", "TERM_RUNLIMIT", "TERM_CPULIMIT",
              "active longer than specified deadline", "active on the node longer than the specified deadline"),
        _STOP, "time_limit"),
    "preempted": Signature(
        ENDING, STOPPED, "none", "anywhere", "preempted", "job-stopped",
        "Start it again from its last checkpoint.",
        texts("DUE TO PREEMPTION", "TERM_PREEMPT", "State: PREEMPTED", "Preempted by pod",
              "Preempted in order to admit"), (*_STOP, NAMES_NO_CAUSE), "preempted"),
    "requeued": Signature(
        ENDING, STOPPED, "none", "anywhere", "requeued", "job-stopped",
        "sacct --duplicates shows why: a preemption, a node's failure or scontrol requeue.",
        texts("DUE TO JOB REQUEUE"), (*_STOP, NAMES_NO_CAUSE), "cancelled"),
    "evicted": Signature(
        ENDING, STOPPED, "unknown", "other_nodes", "an eviction from its node", "job-stopped",
        "Read the pod's events for the resource that the node lacked, and request enough of it.",
        texts("The node was low on resource", "terminated in response to imminent node shutdown",
              "ephemeral local storage usage exceeds"), _STOP, "preempted"),
    "slurm_cancelled": Signature(
        ENDING, STOPPED, "none", None, "cancelled", "job-stopped",
        "sacct shows who cancelled it. If it had stopped making progress, it hung.",
        (Wording("*** JOB ", r"\*\*\* JOB (?P<job_id>\d+) (?:ON \S+ )?CANCELLED AT "), Wording("State: CANCELLED")),
        (*_STOP, NAMES_NO_CAUSE), "cancelled"),
    "cancelled": Signature(
        ENDING, STOPPED, "none", None, "cancelled", "job-stopped", "If it had stopped making progress, it hung.",
        texts("TERM_OWNER", "TERM_ADMIN", "TERM_FORCE_"), (*_STOP, NAMES_NO_CAUSE), "cancelled"),
    "interrupted": Signature(
        ENDING, STOPPED, "none", None, "interrupted", "job-stopped", "If it had stopped making progress, it hung.",
        (*texts("Received 2 death signal", "Received Signals.SIGINT death signal", "srun: sending Ctrl-C",
                "Detected KeyboardInterrupt"), *in_errors(r"KeyboardInterrupt|got signal: 2\b")),
        (STOPS_THE_JOB, NAMES_NO_CAUSE), "cancelled"),
    "terminated": Signature(
        ENDING, LOST_WORKER, "unknown", "anywhere", "a signal from outside the job", _BY_SIGNAL,
        "Signal 1 comes from a terminal that closed: use sbatch or tmux, since nohup does not shield torchrun. "
        "Signal 15 comes from a person or the scheduler.",
        (Wording(" death signal"), *in_errors(r"SignalException")), (STOPS_THE_JOB,), "signal"),
    "worker_died": Signature(
        ENDING, LOST_WORKER, "unknown", None, "a worker that died with no message", _BY_SIGNAL,
        "Read that worker's own log, and the node's kernel log for an OOM kill.",
        texts("A worker died or was killed", "has been marked dead")
        + in_errors(r"died unexpectedly|BrokenProcessPool|TerminatedWorkerError|has abruptly died|"
                    r"WorkerCrashedError|NodeDiedError"),
        (), "failed"),
    "passed_on_exception": Signature(
        ENDING, WRAPPER, "unknown", None, "an exception that passes on another process's failure", "unknown-failure",
        "Read the other ranks' logs, and the kernel's for an OOM kill.",
        in_errors(r"Process(?:Exited|Raised)Exception|CalledProcessError|RayTaskError|Ray\w*Actor\w*Error|TuneError",
                  r"Actor(?:Died|Unavailable)Error|Caught \w+ in (?:DataLoader|replica|pin memory)|exited unexpectedly",
                  r"Engine ?(?:[Cc]ore|Dead)\w*(?: \w+)? (?:failed|encountered)|Engine\w*(?:Dead|Generate)Error",
                  r"Engine process failed|WorkerProc (?:init\w+ )?(?:failed|hit)|Worker failed with error|"
                  r"RemoteTraceback",
                  r"EOFError$|queue\.Empty|CancelledError",
                  r"failed to import on the worker|Failed to import \S+ because of the following|CheckpointException",
                  r"DatasetGenerationError|BackendCompilerFailed: .{0,40}raised:$|Error executing (?:job|method)",
                  r"TrainingFailedError|Background loop|Error in call to target|SystemExit: [1-9]"), (), "failed"),
    "broken_pipe": Signature(
        ENDING, WRAPPER, "unknown", None, "a connection to another process that broke", "unknown-failure",
        "Read the other processes' logs, and the kernel's for an OOM kill.",
        in_errors(r"BrokenPipeError|Broken pipe|ConnectionResetError"), (MINOR,), "failed",
        published_as="passed_on_exception"),
    "loader_worker_killed": Signature(
        ENDING, FIRST_COME, "unknown", None, "a loader worker that was killed", _BY_SIGNAL,
        "Look in the node's kernel log for an OOM kill. Fewer workers need less memory.",
        in_errors(r"is killed by signal: (?!Terminated|Hangup|Abort)"), (), "failed",
        published_as="passed_on_exception"),
    "torchrun_failure": Signature(
        ENDING, EXIT_STATUS + 2, "unknown", None, "a rank that ended with no message", "unknown-failure",
        "Keep each rank's output, with torchrun --tee 3, and put @record on the main function.",
        (Wording("Root Cause (first observed failure)",
                 r"(?s).{0,600}?time +: (?P<time>[\d_:-]+).{0,300}?host +: (?P<host>\S+)"
                 r".{0,300}?rank +: (?P<rank>\d+) \(local_rank: (?P<local_rank>\d+)\)"
                 r".{0,300}?exitcode +: (?P<exitcode>-?\d+) \(pid: (?P<pid>\d+)|"),),
        (ENDS_A_HOSTS_RUN, NAMES_NO_CAUSE), "failed"),
    "slurm_task_failure": Signature(
        ENDING, EXIT_STATUS + 1, "unknown", None, "a task that ended with no message", "unknown-failure",
        "Keep each task's output, with srun --label.",
        (Wording("srun: error: ", rf"{_TASK}(?P<ending>(?!Terminated)[A-Z][\w ]+)"),), (SCHEDULERS,), "failed",
        (r"exit code (?P<exitcode>\d+)",)),
    "aborted": Signature(
        ENDING, EXIT_STATUS, "unknown", None, "a process that aborted", _BY_SIGNAL,
        "Read the lines before it, and run it with PYTHONFAULTHANDLER=1.",
        (Wording("Aborted", r"Aborted +(?:\(core dumped\)| \S)"), *_died_of(6, "SIGABRT"),
         *texts("Fatal Python error: Aborted", "terminate called ")), (), "signal"),
    "exit_status": Signature(
        ENDING, EXIT_STATUS, "unknown", None, "a process that failed with no message", "unknown-failure",
        "Keep the standard error of every rank, and read the lines before this one.",
        (Wording("failed (exitcode: ", r"failed \(exitcode: (?P<exitcode>-?\d+)"),
         Wording("exits with return code = ", r"exits with return code = (?P<exitcode>-?[1-9]\d*)"),
         *(Wording(text, rf"[^:=\d]{{4,30}}?{_NOT_ZERO}") for text in (
             "xited with exit code", "xited with code", "xited with status", "ailed with exit code", "Exit Code:",
             "Exit code:", "Exit Status:", "Exit status:", "exit code:", "terminated with exit code", "Exit_status",
             "inished with exit code")),
         *texts("ChildFailedError:", "a non-zero exit code. Per user", "exited with non-zero status",
                "exited on signal",
                "MPI_ABORT was invoked", "BAD TERMINATION OF ONE OF YOUR", "terminated with signal", "State: FAILED",
                "BackoffLimitExceeded", "reached the specified backoff limit", "Job entrypoint command failed",
                "PBS: job killed", "Execution halted", "application called MPI_Abort")), (), "failed"),
    "step_cancelled": Signature(
        ENDING, EXIT_STATUS - 1, "unknown", None, "a step that was ended from outside", "job-stopped",
        "sacct shows the state of each step. srun also ends a step when one of its tasks has failed.",
        (Wording("*** STEP ", r"\*\*\* STEP \S+ (?:ON \S+ )?CANCELLED AT "), *_died_of(15, "SIGTERM"),
         Wording("Terminated", r"(?<![A-Za-z] )(?<!\w)Terminated(?:  +\S|[ \t]*(?:\n|$))"),
         Wording("srun: Job step aborted")),
        (SCHEDULERS,), "signal"),
    "program_completed": Signature(
        SUCCESS, NO_FAILURE, "none", None, "the program's own word that it completed", "job-stopped", "",
        (Wording("Process ", r"Process \d+ exits successfully"), Wording("Job '", r"Job '\S+' succeeded"),
         *texts("`Trainer.fit` stopped: ", "'train_runtime':", "Training completed. Do not forget",
                "[after training is done]", "worker group successfully finished")), (), "completed"),
    "job_completed": Signature(
        SUCCESS, NO_FAILURE, "none", None, "the word that the job completed", "job-stopped", "",
        (*(Wording(text, r"[^:=\d]{4,30}?\W{1,4}0\b(?!:[1-9])") for text in (
            "Exit Code:", "Exit code:", "Exit Status:", "Exit status:", "exit code:", "Exit_status")),
         *texts("Successfully completed.", "State: COMPLETED", "ompleted successfully", "inished successfully",
                "raining complete", "raining Complete", "raining finished", "raining done", "inished training",
                "inished Training")), (SCRIPTS_SAY_IT,), "completed"),
}
# fmt: on
