"""Hover, definition and completion. `§` is where the cursor stands."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

SHOP = """\
enum Size { Small Large }
/// One purchase.
schema Order {
  /// The shop's own number.
  id: String
  size: Size
  parts: List<Order> optional
}
/// Finds an order.
tool Find { input { id: String } output { order: Order } effect read }
tool Pay { input { id: String  amount: Decimal } output { receipt: String } }
"""
MAIN = """\
import "the shop.mail" as Shop
schema Ticket { who: String  ids: List<String> }
provider Host { type host }
agent Judge { provider Host  model "m"  input Ticket  output Shop.Size
  tools { allow Shop.Pay { id: input.who } approve when args.amount > 5 } }
workflow Main {
  input Ticket  output String
  for key in input.ids max 5 {
    step find { call Shop.Find { id: key } save as found }
    yield found.order
    save as orders
  }
  step judge { agent Judge input input save as size }
  switch size {
    Small { let fee = 1  let word = "a" }
    Large { let fee = 2.5  let word = "b" }
  }
  loop again { params { n: Int = 0 } output Int max 3
    if n > len(orders) { break n }
    continue { n: n + 1 } save as turns }
  try { let big = size == Shop.Size.Large } catch error { fail error.message }
  finish with f"{fee} {word} {orders[0].id} {run.id}"
}
"""
ORDER_FIELDS = {"id", "size", "parts"}


@pytest.fixture(autouse=True)
def shop(editor):
    editor.save("the shop.mail", SHOP)


def at(place):
    assert place.replace("§", "") in MAIN
    return MAIN.replace(place.replace("§", ""), place, 1)


def typing(line, before="  finish with"):
    return MAIN.replace(before, f"{line}\n{before}")


async def test_the_program_is_valid(editor):
    assert await editor.type(MAIN) == []


@pytest.mark.parametrize(
    ("place", "start"),
    [
        ("for §key", "key: String\n"),
        ("id: key§", "key: String\n"),
        ("as §found", "found: { order: Order }\n"),
        ("as or§ders", "orders: List<Order>\n\n/// One purchase.\nschema Order {\n  id: String"),
        ("{§fee}", "fee: Decimal\n"),
        ("let §fee = 1", "fee: Int\n"),
        ("{ §n: Int", "n: Int\n"),
        ("as §turns", "turns: Int\n"),
        ("catch §error", "error: { code: String, message: String, path: String }\n"),
        ("in §input", "input: Ticket\n"),
        ("args.§amount", "amount: Decimal\n"),
        ("[0].§id", "/// The shop's own number.\nid: String\n"),
        ("Ticket { §who", "who: String\n"),
        ("Find { §id", "id: String\n"),
        ("Size.§Large", "Size.Large\n"),
        ("Shop.§Size.Large", "enum Size {\n  Small\n  Large\n}\n"),
        ("run.§id", "id: String\n"),
        ("§len(", "len(list) or len(string)\n"),
        ("agent §Judge input", "agent Judge {\n  input Ticket\n  output Size\n  provider Host"),
        ("Shop.§Find", "/// Finds an order.\ntool Find {\n  input { id: String }\n"),
    ],
)
async def test_hover(editor, place, start):
    assert (await editor.hover(at(place))).startswith(f"```mail\n{start}")


async def test_hover_shows_the_effect_even_where_it_is_the_default(editor):
    assert "effect read" in await editor.hover(at("Shop.§Find"))
    assert "effect effectful" in await editor.hover(at("Shop.§Pay"))


async def test_hover_calls_a_misspelt_type_unknown(editor):
    assert "a: List<unknown>\n" in await editor.hover("schema S { §a: List<Nope> }")


async def test_half_a_surrogate_pair_is_replaced(editor):
    assert "/// \ufffd\n" in await editor.hover("/// \ud800\nschema §S {}")


async def test_a_keyword_has_no_hover(editor):
    assert await editor.hover(at("§switch")) is None


async def test_a_description_cannot_leave_its_code_block(editor):
    text = "/// ```\n/// ![x](http://127.0.0.1/x) <b>\u2028```\nschema §S {}"
    first, *inside, last = (await editor.hover(text)).splitlines()
    assert (first, last) == ("```mail", "```")
    assert inside == ["/// ```", "/// ![x](http://127.0.0.1/x) <b>", "/// ```", "schema S {", "}"]


@pytest.mark.parametrize(
    ("place", "file", "starts"),
    [
        ("id: §key", "main", ["key in"]),
        ("len(§orders", "main", ["orders"]),
        ("{§word}", "main", ['word = "a"', 'word = "b"']),
        ("break §n", "main", ["n: Int"]),
        ("continue { §n", "main", ["n: Int"]),
        ("fail §error", "main", ["error {"]),
        ("in §input", "main", ["Ticket {"]),
        ("provider §Host  model", "main", ["Host {"]),
        ("Shop.§Find", "the shop", ["Find {"]),
        ("Find { §id", "the shop", ["id: String } output { order"]),
        ("[0].§id", "the shop", ["id: String"]),
        ("§Small {", "the shop", ["Small Large"]),
        ("call §Shop", "the shop", ["enum Size"]),
        ('"the §shop.mail"', "the shop", ["enum Size"]),
    ],
)
async def test_definition(editor, place, file, starts):
    found = await editor.definitions(at(place))
    for (name, line), start in zip(found, starts, strict=True):
        assert (name, line[: len(start)]) == (f"{file}.mail", start)


async def test_places_move_with_the_text_above_them(editor):
    await editor.type(MAIN)
    await editor.type("\n\n// Moved.\n" + SHOP, "the shop.mail")
    moved = "// 😀\n" + at("[0].§id")
    assert await editor.definitions(moved) == [("the shop.mail", "id: String")]


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("let x = input.§", {"who", "ids"}),
        ("let x = input.w§", {"who", "ids"}),
        ("let x = orders[0].parts[len(orders)].§", ORDER_FIELDS),
        ('let x = f"a {orders[0].§', ORDER_FIELDS),
        ("let x = max([(1 + orders[0].§", ORDER_FIELDS),
        ("step s { call Shop.Find { id: orders[0].§ } }", ORDER_FIELDS),
        ("step s { if orders[0].§", ORDER_FIELDS),
        ("step s { ask Bool { context { a: orders[0].§", ORDER_FIELDS),
        ("for x in orders[0].§", ORDER_FIELDS),
        ("for x in orders max 2 { try { if true { let y = x.§", ORDER_FIELDS),
        ("loop l { params { p: Shop.Order = orders[0].§", ORDER_FIELDS),
        ("for x in orders max 2 {\n let = \n yield x.§", ORDER_FIELDS),
        ("try {} catch e { fail e.§", {"code", "message", "path"}),
        ("let x = run.§", {"id"}),
        ("let x = turns.§", set()),
        ("let x = Shop.§", {"Size", "Order"}),
        ("let x = Shop.Size.§", {"Small", "Large"}),
        ("switch size { §", {"Small", "Large", "else"}),
        ("step s { call Shop.§", {"Find", "Pay"}),
        ("step s { call Shop.Pay { §", {"id", "amount"}),
        ("step s { call Shop.Pay { id: orders[0].id, §", {"amount"}),
        ("let x = Shop.Order { id: orders[0].size, §", {"size", "parts"}),
        ("let x = Shop.Order { id: orders[0].§", ORDER_FIELDS),
        ("switch size { Small { let y = 1 } §", {"Large", "else"}),
        ("switch orders[0].§", ORDER_FIELDS),
        ("step s { agent §", {"Judge", "Shop"}),
        ("step s { ask Bool { §", {"prompt", "context", "expires"}),
        ("let §", set()),
        ("// input.§", set()),
        ('let x = "input.§"', set()),
    ],
)
async def test_completion_in_a_line_that_does_not_parse(editor, line, labels):
    assert set(await editor.offers(typing(line))) == labels


@pytest.mark.parametrize(
    ("text", "labels"),
    [("schema S { §", set()), ("tool T { input { a: Int  §", {"optional"})],
)
async def test_a_field_that_is_being_declared_is_offered_no_name(editor, text, labels):
    assert set(await editor.offers(text)) == labels


@pytest.mark.parametrize(("item", "word"), [("if true {} ", "else"), ("let x = true ", "and")])
async def test_completion_goes_on_with_an_item_that_ends_the_file(editor, item, word):
    assert word in await editor.offers(f"workflow W {{ input Int output Int {item}§")


async def test_completion_offers_the_names_in_scope_with_their_types(editor):
    offers = await editor.offers(typing("let x = §", before="    yield"))
    assert {"input", "key", "found", "len", "true"} <= set(offers)
    assert not {"orders", "size", "x"} & set(offers)
    assert offers["key"].detail == "String"
    offers = await editor.offers(typing("let x = §"))
    assert {"orders", "fee", "big", "turns"} <= set(offers)
    assert not {"key", "found", "n", "error"} & set(offers)


async def test_a_long_list_is_cut_to_what_begins_with_the_typed_word(editor):
    lines = "".join(f"let name{number} = 1\n" for number in range(300))
    offers = await editor.offers(typing(lines + "let x = Tu§"))
    assert len(offers) == 200
    assert next(iter(offers)) == "turns"


async def test_a_field_is_offered_with_its_type_and_description(editor):
    offer = (await editor.offers(typing("let x = orders[0].§")))["id"]
    assert (offer.detail, offer.documentation) == ("String", "The shop's own number.")


@pytest.mark.parametrize(
    ("line", "some"),
    [
        ("§", {"import", "schema", "tool", "workflow"}),
        ("tool T { eff§", {"input", "output", "effect", "retry", "require"}),
        ("tool T { effect §", {"read", "idempotent", "effectful"}),
        ("tool T { input { a: Ticket } require input { input.a.§", {"who"}),
        ("agent A { limits { §", {"cost", "model_calls"}),
        ("agent A { input Ticket tools { allow Shop.Pay approve when args.§", {"amount"}),
        ("agent A { provider §", {"Host"}),
        ("provider P { type §", {"openai", "host"}),
        ("schema S { a: List<§", {"Int", "Ticket", "Shop", "Nullable"}),
        ("workflow X { input Int output Int §", {"step", "let", "limits", "finish"}),
        ("workflow X { input Int output Int step s { §", {"call", "agent", "ask", "retry"}),
    ],
)
async def test_completion_in_an_unfinished_declaration(editor, line, some):
    assert some <= set(await editor.offers(typing(line, before="schema Ticket")))
