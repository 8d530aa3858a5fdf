"""Where a GPU sits, in a technician's words."""

from __future__ import annotations

from ...module_utils._model.fact_results import ServerFacts


def place_of(server: ServerFacts | None, bus_id: str | None) -> str | None:
    places = server["gpus"] if server else []
    place = next((one for one in places if one["bus_id"] == bus_id), None)
    if place is None:
        return None
    words = []
    if place["module"] is not None:
        counts_from_0 = any(one["module"] == 0 for one in places)
        words.append(f"module {place['module']}" + (" (counted from 0)" if counts_from_0 else ""))
    if place["slot"]:
        words.append(f"slot {place['slot']}")
    return ", ".join(words) or None
