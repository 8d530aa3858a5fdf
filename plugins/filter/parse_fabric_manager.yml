---
DOCUMENTATION:
  name: parse_fabric_manager
  short_description: Parse Fabric Manager's log or unit status
  description: Parse Fabric Manager's log or unit status.
  author: The gpufleet developers (!UNKNOWN)
  options:
    _input:
      description: The log file, the journal, or C(systemctl status).
      type: str
      required: true

EXAMPLES: |
  - name: Parse Fabric Manager's log or unit status
    ansible.builtin.debug:
      msg: "{{ status.stdout | gpufleet.diagnostics.parse_fabric_manager }}"

RETURN:
  _value:
    description: C(version), C(configured), C(failed), C(errors), C(switch_errors) and C(unit).
    type: dict
