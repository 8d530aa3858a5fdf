---
argument_specs:
  main:
    short_description: Have Fabric Manager enabled and running where it is needed
    options: {}
