---
DOCUMENTATION:
  name: parse_nccl_tests
  short_description: Parse the output of all_reduce_perf and its siblings
  description: Parse the output of all_reduce_perf and its siblings.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The output.
      type: str
      required: true

EXAMPLES: |
  - name: Parse the output of all_reduce_perf and its siblings
    ansible.builtin.debug:
      msg: "{{ benchmark.stdout | gpufleet.diagnostics.parse_nccl_tests }}"

RETURN:
  _value:
    description:
      - An entry for each test, with C(name), C(ranks), C(hosts), C(gpu_name), C(columns) and C(rows).
      - Its figures are C(largest_size_bytes), C(peak_busbw_gbs), C(peak_in_place_busbw_gbs) and C(average_busbw_gbs).
      - How it went is in C(complete), C(failed), C(checked), C(out_of_bounds), C(wrong_values), C(errors) and
        C(failing_host).
    type: list
    elements: dict
