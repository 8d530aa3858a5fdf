---
DOCUMENTATION:
  name: classify_xid
  short_description: Say what an Xid means and asks for
  description: Say what an Xid means and asks for.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The code, or a whole kernel log line that holds an Xid.
      type: raw
      required: true
    text:
      description: The message after the code, which some codes need for their decoding.
      type: str
    policy:
      description: The value of C(gpufleet_policy).
      type: dict

EXAMPLES: |
  - name: Say what an Xid means and asks for
    ansible.builtin.debug:
      msg: "{{ 79 | gpufleet.diagnostics.classify_xid }}"

RETURN:
  _value:
    description: C(id), C(code), C(known), C(label), C(detail), C(action), C(drain), C(layer), C(runbook), and the
      C(catalog_action) and C(catalog_follow_up) of NVIDIA.
    type: dict
