---
DOCUMENTATION:
  name: parse_ibstat
  short_description: Parse the output of ibstat or ibstatus
  description: Parse the output of ibstat or ibstatus.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The output.
      type: str
      required: true

EXAMPLES: |
  - name: Parse the output of ibstat or ibstatus
    ansible.builtin.debug:
      msg: "{{ ibstat.stdout | gpufleet.diagnostics.parse_ibstat }}"

RETURN:
  _value:
    description: C(ports), and in C(incomplete) the reason if the listing is not whole.
    type: dict
