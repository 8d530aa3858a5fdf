---
DOCUMENTATION:
  name: triage_deadline
  short_description: The longest that node_triage can take, for a task timeout
  description: The longest that node_triage can take, for a task timeout.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The module's C(timeout).
      type: float
      required: true
    diag_level:
      description: The module's C(diag_level).
      type: int
      default: 1

EXAMPLES: |
  - name: The longest that node_triage can take, for a task timeout
    ansible.builtin.debug:
      msg: "{{ 60 | gpufleet.diagnostics.triage_deadline(3) }}"

RETURN:
  _value:
    description: Seconds.
    type: int
