"""What line files may need said about them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LineOptions:
    layer: str | None = None  # the reference's
    crs: str | None = None
    proposal_layer: str | None = None
    proposal_crs: str | None = None
