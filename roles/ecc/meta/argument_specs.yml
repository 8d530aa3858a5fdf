---
argument_specs:
  main:
    short_description: Set the ECC mode and, with consent, reboot in batches to apply it
    options:
      gpufleet_ecc_enabled:
        description: The ECC mode to set. With C(ecc) false in gpufleet_expected, it is never turned on.
        type: bool
        default: true
