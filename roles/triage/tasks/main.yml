---
- name: Examine the nodes
  ansible.builtin.import_tasks: examine.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
