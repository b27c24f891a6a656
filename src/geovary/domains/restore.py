"""The space of a saved model."""

from typing import Any

from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain
from geovary.domains.mesh.mesh import Mesh


def space_from_state(state: dict[str, Any]) -> Domain:
    return Areas.from_state(state) if state["kind"] == "areas" else Mesh.from_state(state)
