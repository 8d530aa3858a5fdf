---
gpu_nodes:
  hosts:
    gpu[01:32]:

# The nodes that failed jobs ran on. Each triage writes an inventory with its own suspects.
suspect_nodes:
  hosts:
    gpu03:
    gpu17:
