---
argument_specs:
  main:
    short_description: Merge the parts that slices stored on the archive host, and compare the nodes across all of them
    options: {}
