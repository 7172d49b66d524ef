"""What tokens cost: as the workflow declares, else as the `genai-prices` package lists."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from decimal import ROUND_CEILING, Context, Decimal, localcontext
from typing import TypeAlias

from mas_actors.models.messages import Usage
from mas_compiler import ir

Tariff: TypeAlias = Callable[[Usage], Decimal]

# What the vendors that charge for writing to a cache ask, unless a price says otherwise.
CACHE_WRITE_MARKUP, LONG_CACHE_WRITE_MARKUP = Decimal("1.25"), Decimal(2)

_MONEY = Context(prec=34, rounding=ROUND_CEILING, traps=[])


def exactly() -> AbstractContextManager[Context]:
    """For all sums of money. The host's own context may round, or trap what is inexact."""
    return localcontext(_MONEY)


def declared_tariff(price: ir.Price, *, long_cache: bool) -> Tariff:
    """With `long_cache`, what is written to the cache is kept for an hour."""
    input_rate, output_rate = Decimal(price.input), Decimal(price.output)
    cached_rate = Decimal(price.cached or input_rate)
    markup = LONG_CACHE_WRITE_MARKUP if long_cache else CACHE_WRITE_MARKUP
    write_rate = Decimal(price.cache_write or _MONEY.multiply(input_rate, markup))

    def cost(usage: Usage) -> Decimal:
        cached, written = usage.cached_tokens, usage.cache_write_tokens
        fresh = max(usage.input_tokens - cached - written, 0)
        for_input = fresh * input_rate + cached * cached_rate + written * write_rate
        return (for_input + usage.output_tokens * output_rate) / 1_000_000

    return cost


def listed_tariff(base_url: str, model: str, *, long_cache: bool) -> Tariff | None:
    """By host as well as by name, since another host's model of that name has another price."""
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    try:
        seller, listing = get_snapshot().find_provider_model(model, None, None, base_url)
    except LookupError:
        return None

    def cost(usage: Usage) -> Decimal:
        cached, written = usage.cached_tokens, usage.cache_write_tokens
        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, cached + written),
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=written if long_cache else 0,
            output_tokens=usage.output_tokens,
        )
        return listing.calc_price(counts, seller).total_price

    # Some models are listed with no price for their tokens.
    with exactly():
        return cost if cost(Usage(1, 1)) else None


def cost_of(usage: Usage, tariff: Tariff | None) -> Decimal | None:
    """What a client reports comes before the price."""
    if usage.cost is not None:
        return usage.cost.normalize(_MONEY)
    if tariff is None:
        return None
    with exactly():
        return tariff(usage).normalize()


def highest_cost(tariff: Tariff, input_tokens: int, output_tokens: int) -> Decimal:
    """Whatever the provider's cache does."""
    all_written = Usage(input_tokens, output_tokens, cache_write_tokens=input_tokens)
    with exactly():
        return max(tariff(Usage(input_tokens, output_tokens)), tariff(all_written))
