---
DOCUMENTATION:
  name: classify_sxid
  short_description: Say what an NVSwitch error asks for
  description: Say what an NVSwitch error asks for.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The code, or a whole kernel log line that holds an SXid.
      type: raw
      required: true
    text:
      description: The message after the code, which some codes need for their decoding.
      type: str
    policy:
      description: The value of C(gpufleet_policy).
      type: dict

EXAMPLES: |
  - name: Say what an NVSwitch error asks for
    ansible.builtin.debug:
      msg: "{{ 20034 | gpufleet.diagnostics.classify_sxid('Fatal') }}"

RETURN:
  _value:
    description: C(id), C(code), C(label), C(detail), C(action), C(drain), C(layer) and C(runbook).
    type: dict
