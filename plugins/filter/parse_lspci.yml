---
DOCUMENTATION:
  name: parse_lspci
  short_description: Parse the output of lspci
  description: Parse the output of lspci.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: Plain, C(-nn) or C(-vvv) output.
      type: str
      required: true

EXAMPLES: |
  - name: Parse the output of lspci
    ansible.builtin.debug:
      msg: "{{ lspci.stdout | gpufleet.diagnostics.parse_lspci }}"

RETURN:
  _value:
    description: Each device's C(bus_id), C(role), link speed and width, C(acs_redirect) and C(upstream) bridges.
    type: list
