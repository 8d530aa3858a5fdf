---
DOCUMENTATION:
  name: select_findings
  short_description: List the findings of a status or an action
  description: List the findings of a status or an action.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: A report, a mapping of names to results of M(gpufleet.diagnostics.node_triage), or one such result.
      type: dict
      required: true
    status:
      description: Keep only this status of the node, or these. By default all.
      type: raw
    action:
      description: Keep only this action, or these. By default all.
      type: raw
    drain:
      description: Keep only those that do, or do not, call for a drain.
      type: bool

EXAMPLES: |
  - name: List the findings of a status or an action
    ansible.builtin.debug:
      msg: "{{ report | gpufleet.diagnostics.select_findings(action='rma') }}"

RETURN:
  _value:
    description: The findings, worst node first. Those of several nodes gain the key C(node).
    type: list
