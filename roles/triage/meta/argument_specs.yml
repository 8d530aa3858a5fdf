---
argument_specs:
  main:
    short_description: Judge every node of the play, and write the report
    description: Registers each node's verdict as C(gpufleet_triage), and the report's summary as C(gpufleet_report).
    options:
      gpufleet_diag_level:
        description: The level of C(dcgmi diag); 0 is none. Above 1 it loads the GPUs, and is refused on busy ones.
        type: int
        choices: [0, 1, 2, 3, 4]
        default: 1
      gpufleet_fail_on:
        description: Fail at this status or worse, after the report is written.
        type: str
        choices: [never, faulty, unknown, degraded]
        default: never
