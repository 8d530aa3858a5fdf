---
- name: Triage, with a bundle from every node and no entry in its ledger
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    rolespec_validate: false
  vars:
    _gpufleet_playbook: collect
    _gpufleet_bundle: always
    _gpufleet_remember: false
