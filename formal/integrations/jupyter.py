"""Results in a notebook, and the `%%formal` cell."""

from collections.abc import Sequence
from typing import Any

from formal.kernel.result import Result
from formal.render import html, wording
from formal.render.claim_card import badge_of, card
from formal.render.document import Block, Code, Link, Paragraph, Table, Text
from formal.runtime.errors import InputError

_MAX_CARDS = 20


def results_html(results: Sequence[Result]) -> str:
    """Of many results, a table, and then in full only those that are not as expected."""
    blocks: list[Block] = [Paragraph([wording.tally(results)])] if len(results) != 1 else []
    if len(results) > _MAX_CARDS:
        rows: list[list[Text]] = [[[Code(it.name)], [it.claim.title], [badge_of(it)]] for it in results]
        blocks.append(Table(("claim", "title", "verdict"), rows))
        results = [result for result in results if result.status][:_MAX_CARDS]
    return html.fragment(blocks + [card(result, lambda name: Link(name, "")) for result in results])


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext formal`."""
    from IPython.core.error import UsageError
    from IPython.core.magic import no_var_expand
    from IPython.core.magic_arguments import MagicArgumentParser

    from formal import api
    from formal.language import reader
    from formal.prover import batch, sources

    parser = MagicArgumentParser("%%formal")
    parser.add_argument("--timeout", type=float, default=batch.TIMEOUT, help="Seconds for one claim.")
    parser.add_argument("--only", action="append", default=[], help="Only the claims with such names.")
    parser.add_argument("--no-cache", action="store_true", help="Neither read nor store results.")
    parser.add_argument("--no-repair", action="store_true", help="Look for no repairs.")

    def formal(line: str, cell: str | None = None) -> api.Results:
        """Checks the claims in a cell (%%formal), or one statement (%formal x^2 >= 0)."""
        options = parser.parse_argstring("" if cell is None else line)
        try:
            settings = batch.Settings(options.timeout, cache=not options.no_cache, repair=not options.no_repair)
            claims = [reader.read_expression(line)] if cell is None else api.claims_in_text(cell, "<cell>")
            return api.decided(sources.select(claims, [it.strip("'\"") for it in options.only]), settings)
        except InputError as error:
            raise UsageError(str(error)) from None  # IPython prints this one without a traceback

    # Braces are sets here, and must not be run as Python.
    shell.register_magic_function(no_var_expand(formal), "line_cell")
