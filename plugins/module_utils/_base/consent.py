"""Consent is only a true boolean, or a text that is not empty."""

from __future__ import annotations

# A suggested command has this in place of the repair. Pasted as it is, it must record none.
REPAIR_PLACEHOLDER = "WHAT WAS DONE"
# Ansible turns a false, a null or a zero into a text wherever an option is one.
_NO = ("false", "no", "off", "n", "f", "0", "0.0", "none", "null", "~", "[]", "{}")
_LONGEST = 1000


def consent_text(value: object) -> str:
    """The operator's words, or "" where the value gives no consent."""
    text = str(value).strip()
    return "" if text.lower() in _NO or text == REPAIR_PLACEHOLDER else text[:_LONGEST]
