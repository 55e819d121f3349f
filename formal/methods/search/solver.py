"""Points from Z3."""

from collections.abc import Iterator

from formal.methods.search.workshop import Workshop


def models(shop: Workshop) -> Iterator[None]:
    yield None
