---
# Everything is in ../config.yml and vars.yml.
scenario:
  name: persistence_mode
