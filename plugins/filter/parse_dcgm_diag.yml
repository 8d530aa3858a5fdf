---
DOCUMENTATION:
  name: parse_dcgm_diag
  short_description: Parse the output of dcgmi diag
  description: Parse the output of dcgmi diag.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The JSON of any release, or the table.
      type: str
      required: true

EXAMPLES: |
  - name: Parse the output of dcgmi diag
    ansible.builtin.debug:
      msg: "{{ diag.stdout | gpufleet.diagnostics.parse_dcgm_diag }}"

RETURN:
  _value:
    description: C(result), C(reason), C(version) and C(test_results), as M(gpufleet.diagnostics.dcgm_diag) returns
      them.
    type: dict
