---
DOCUMENTATION:
  name: parse_kernel_log
  short_description: Find the GPU errors in a kernel log
  description: Find the GPU errors in a kernel log.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: Output of dmesg or journalctl, or a syslog file.
      type: str
      required: true

EXAMPLES: |
  - name: Find the GPU errors in a kernel log
    ansible.builtin.debug:
      msg: "{{ dmesg.stdout | gpufleet.diagnostics.parse_kernel_log }}"

RETURN:
  _value:
    description: C(xids), C(sxids), C(incidents) and C(oom_kills), as M(gpufleet.diagnostics.xid_info) returns them.
    type: dict
