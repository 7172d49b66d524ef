"""The grammar of what an agent says about its models: settings, prices and a fallback."""

from typing import Any

from mas_compiler import ir
from mas_compiler.ir.declarations import options_text
from mas_compiler.ir.part import members_of
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.properties import Parsers, Properties, parse_amount, parse_count
from mas_compiler.mail.providers import parse_object


def parse_provider_name(cursor: Cursor) -> str:
    return cursor.reference("provider", "MAIL-SEM-P01")


def parse_fallback(cursor: Cursor) -> ir.Model:
    keyword = cursor.peek(-1)
    provider, model = parse_provider_name(cursor), cursor.string("the model's id")
    given = Properties(cursor, MODEL_SETTINGS)
    if cursor.at("{"):
        given.read_block("`fallback`")
    return ir.Model(provider, model, **given.values, origin=keyword)


def _price(cursor: Cursor) -> ir.Price:
    keyword = cursor.peek(-1)
    given = Properties(cursor, {rate.name: parse_amount for rate in members_of(ir.Price)})
    given.read_block("`price`").demand(keyword, "input", "output")
    return ir.Price(**given.values, origin=keyword)


def _options(cursor: Cursor) -> str:
    def plain(template: ir.Template) -> Any:
        match template:
            case ir.Constant(value):
                return value
            case ir.Number(text) if len(text) < 20:
                return float(text) if "." in text else int(text)
            case ir.Array(items):
                return [plain(item) for item in items]
            case ir.Object(entries) if len({entry.key for entry in entries}) == len(entries):
                return {entry.key: plain(entry.value) for entry in entries}
        message = "`options` holds plain JSON, with each key once and numbers of up to 19 digits"
        cursor.report("MAIL-SEM", template.origin or keyword, message, "correct this value")
        return {}

    keyword = cursor.peek(-1)
    return options_text(plain(parse_object(cursor)))


MODEL_SETTINGS: Parsers = {
    "max_tokens": parse_count,
    "temperature": parse_amount,
    "options": _options,
    "price": _price,
}
