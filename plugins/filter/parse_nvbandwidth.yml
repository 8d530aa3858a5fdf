---
DOCUMENTATION:
  name: parse_nvbandwidth
  short_description: Parse the output of nvbandwidth
  description: Parse the output of nvbandwidth.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The output.
      type: str
      required: true

EXAMPLES: |
  - name: Parse the output of nvbandwidth
    ansible.builtin.debug:
      msg: "{{ benchmark.stdout | gpufleet.diagnostics.parse_nvbandwidth }}"

RETURN:
  _value:
    description:
      - C(version), C(driver_version), C(gpus), C(errors), C(cases), and how many were C(waived).
      - A case has C(name), C(description), C(matrix_gbs), C(lowest_gbs) and C(sum_gbs).
    type: dict
