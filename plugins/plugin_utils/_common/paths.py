"""Where the collection's own files are, whether it runs from a checkout, a wheel or a Galaxy install."""

from __future__ import annotations

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
