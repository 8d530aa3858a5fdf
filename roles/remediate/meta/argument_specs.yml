---
argument_specs:
  main:
    short_description: Drain, recover, test and return the faulty nodes
    options: {}
