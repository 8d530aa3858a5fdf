---
DOCUMENTATION:
  name: select_nodes
  short_description: Name the nodes of a status or an action
  description: Name the nodes of a status or an action.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: A report, or a mapping of names to results of M(gpufleet.diagnostics.node_triage).
      type: dict
      required: true
    status:
      description: Keep only this status, or these. By default all.
      type: raw
    action:
      description: Keep only this action, or these. By default all.
      type: raw

EXAMPLES: |
  - name: Name the nodes of a status or an action
    ansible.builtin.debug:
      msg: "{{ report | gpufleet.diagnostics.select_nodes(status='faulty') }}"

RETURN:
  _value:
    description: The names, worst first.
    type: list
