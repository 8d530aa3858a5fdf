---
argument_specs:
  main:
    short_description: Turn persistence mode on, now and after every reboot
    options: {}
