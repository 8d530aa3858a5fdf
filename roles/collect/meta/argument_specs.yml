---
argument_specs:
  main:
    short_description: Fetch a bundle from every node, and change nothing
    description: The report names each node that gave none, and why.
    options: {}
