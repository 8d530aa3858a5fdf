---
DOCUMENTATION:
  name: parse_nvidia_smi
  short_description: Parse any report of nvidia-smi
  description: Parse any report of nvidia-smi.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: XML, C(-q) text, CSV with a header, the table, an error, C(-L), C(nvlink -s), C(nvlink -e) or
        C(topo -m).
      type: str
      required: true

EXAMPLES: |
  - name: Parse any report of nvidia-smi
    ansible.builtin.debug:
      msg: "{{ smi.stdout | gpufleet.diagnostics.parse_nvidia_smi }}"

RETURN:
  _value:
    description: The same as the facts of M(gpufleet.diagnostics.nvidia_smi_facts).
    type: dict
