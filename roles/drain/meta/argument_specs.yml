---
argument_specs:
  main:
    short_description: Triage, and drain the faulty nodes, worst first, within the budget
    options: {}
