---
argument_specs:
  main:
    short_description: Test nodes that are out, lift their quarantine and resume them
    options:
      gpufleet_repair:
        description: What was repaired. A service or rma node needs it. It is recorded, and clears the repeat
          count.
        type: str
        default: ''
      gpufleet_override:
        description: Why a node may return where the memory test cannot run. It is recorded.
        type: str
        default: ''
