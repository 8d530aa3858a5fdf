---
# Everything is in ../config.yml and vars.yml.
scenario:
  name: fabric_manager
