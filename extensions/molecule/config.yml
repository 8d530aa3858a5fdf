---
# What every scenario shares. A scenario's vars.yml names its role, its fleet and what must hold afterwards.
ansible:
  cfg:
    defaults:
      forks: 8
    connection:
      pipelining: true
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/fleet/inventory.yml
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/vars.yml
        - --extra-vars=fleet=${MOLECULE_EPHEMERAL_DIRECTORY}/fleet
  playbooks:
    create: ../_shared/create.yml
    converge: ../_shared/converge.yml
    side_effect: ../_shared/unchanged.yml
    verify: ../_shared/verify.yml
    destroy: ../_shared/destroy.yml
prerun: false
scenario:
  test_sequence: [destroy, create, check, side_effect, converge, idempotence, verify, destroy]
