"""Errors follow the buffers, across imports, and no text brings the server down."""

import pytest
from lsprotocol import types

from inputs.mutation import chances, torn
from mas_actors import CompileError, load
from mas_compiler.mail.cursor import DECLARATIONS
from support import EXAMPLES

pytestmark = pytest.mark.asyncio(loop_scope="module")

TYPES = "schema Order { id: String }\n"
MAIN = """import "lib/types é.mail" as T
workflow W { input T.Order output String finish with input.id }"""
LIBRARY = "lib/types é.mail"
LOST_FIELD = ("main.mail", "MAIL-E006", "input.id")


async def test_an_error_shows_with_its_hint_and_goes_when_mended(editor):
    text = "workflow W { input Int output Int finish with inptu }"
    assert await editor.type(text) == [("main.mail", "MAIL-E007", "inptu")]
    [error] = editor.client.diagnostics[editor.uri("main.mail")]
    assert error.message == "unknown name `inptu`\nhint: did you mean `input`?"
    assert await editor.type(text.replace("inptu", "input")) == []


async def test_an_unsaved_import_counts_until_it_is_closed(editor):
    editor.save(LIBRARY, TYPES)
    assert await editor.type(MAIN) == []
    assert await editor.type(TYPES.replace("id", "key"), LIBRARY) == [LOST_FIELD]
    editor.close(LIBRARY)
    await editor.until(lambda: not editor.errors)


async def test_every_importer_is_refreshed(editor):
    await editor.type(TYPES, LIBRARY)
    await editor.type(MAIN)
    await editor.type(MAIN, "other.mail")
    found = await editor.type("schema Order { key: Nope }", LIBRARY)
    assert found == [(LIBRARY, "MAIL-E002", "Nope"), LOST_FIELD, ("other.mail", *LOST_FIELD[1:])]


async def test_a_declaration_that_was_not_edited_follows_what_it_names(editor):
    await editor.type(TYPES, LIBRARY)
    assert await editor.type(MAIN) == []
    renamed = TYPES.replace("Order", "Sale")
    assert await editor.type(renamed, LIBRARY) == [
        ("main.mail", "MAIL-SYMBOL-NOT-FOUND", "T.Order")
    ]
    assert await editor.type(TYPES, LIBRARY) == []
    # The import's `Order` now has another name in the document.
    assert await editor.type(MAIN + "\n\nenum E { A }") == []
    assert await editor.type(MAIN + "\n\nenum E { A }\nschema Order {}") == []


async def test_a_closed_import_shows_its_errors_while_it_is_imported(editor):
    editor.save(LIBRARY, "schema Order { id: Strng }")
    assert await editor.type(MAIN) == [(LIBRARY, "MAIL-E002", "Strng")]
    assert await editor.type("") == []
    await editor.type(MAIN)
    editor.close()
    await editor.until(lambda: not editor.errors)


async def test_a_file_that_appears_on_disk_is_noticed(editor):
    assert await editor.type(MAIN) == [("main.mail", "MAIL-IMPORT-NOT-FOUND", f'"{LIBRARY}"')]
    editor.save(LIBRARY, TYPES)
    event = types.FileEvent(editor.uri(LIBRARY), types.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    await editor.until(lambda: not editor.errors)


async def test_a_buffer_counts_when_it_is_imported_through_a_link(editor):
    editor.save("real/types é.mail", TYPES)
    (editor.folder / "lib").symlink_to("real")
    await editor.type(MAIN)
    assert await editor.type(TYPES.replace("id", "key"), "real/types é.mail") == [LOST_FIELD]


async def test_files_that_import_each_other_give_one_error(editor):
    await editor.type('import "b.mail" as B', "a.mail")
    [(_, code, _)] = await editor.type('import "a.mail" as A', "b.mail")
    assert code == "MAIL-IMPORT-CYCLE"


@pytest.mark.parametrize("name", ["main.mail", "untitled:Untitled-1"])
async def test_a_library_needs_no_workflow_and_is_checked(editor, name):
    tool = "tool T { input {} output {} retry 2 }"
    assert await editor.type(tool, name) == [(name, "MAIL-SEM", "T")]
    two = "".join(f"workflow {n} {{ input Int output Int finish with 1 }}\n" for n in "AB")
    assert await editor.type(two, name) == []


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
async def test_places_are_counted_as_the_editor_counts_them(editor, line_break, mark):
    lines = [
        f"{mark}schema 𠮷 {{ a: Frist }} // \u2028 \f \x85",
        "workflow W { input Int output String",
        '\tlet é = "😀😀"\tfinish with "😀" + é + oops }',
    ]
    text = line_break.join(lines)
    assert [found[2] for found in await editor.type(text)] == ["Frist", "oops"]
    use = text.replace("+ é", "+ §é")
    assert await editor.definitions(use) == [("main.mail", lines[2].removeprefix("\tlet "))]


async def test_an_editor_that_counts_bytes_is_told_bytes(neovim):
    before = 'workflow W { input Int output String finish with "😀é" + '
    await neovim.type(before + "oops }")
    [error] = neovim.client.diagnostics[neovim.uri("main.mail")]
    assert error.range.start.character == len(before.encode())


async def test_a_saved_import_may_have_a_mark_and_crlf(editor):
    editor.save(LIBRARY, "\ufeff// 😀\r\nschema Order { id: String  𠮷: Nope }\r\n")
    assert await editor.type(MAIN) == [(LIBRARY, "MAIL-E002", "Nope")]


@pytest.mark.parametrize("text", ["@" * 2000, "(" * 500, "/// \ud800\nschema S {}", 'f"{' * 20])
async def test_what_is_no_program_is_answered(editor, text):
    await editor.type(text)
    assert await editor.definitions(text + "§") == []
    assert await editor.hover(text + "§") is None
    assert set(await editor.offers(text + "§")) <= {"import", *DECLARATIONS}
    assert await editor.type(TYPES) == []


async def test_a_place_past_the_end_and_a_closed_file_have_no_hover(editor):
    await editor.type(TYPES)
    for name in ("main.mail", "closed.mail"):
        params = types.HoverParams(editor.document(name), types.Position(99, 99))
        assert await editor.client.text_document_hover_async(params) is None


async def test_damaged_programs_get_the_compilers_errors_and_every_request_an_answer(editor):
    files = ["refund/refund.mail", "approval/approval.mail"]
    programs = [(EXAMPLES / file).read_bytes() for file in files]
    for random in chances(60):
        text = torn(torn(random.choice(programs), random), random).decode(errors="replace")
        editor.save("main.mail", text)
        assert sorted(code for _, code, _ in await editor.type(text)) == codes(editor.folder)
        at = random.randint(0, len(text))
        for request in (editor.hover, editor.definitions, editor.offers):
            await request(f"{text[:at]}§{text[at:]}")


async def test_a_project_that_is_typed_key_by_key_gets_the_compilers_errors(editor):
    project = {LIBRARY: TYPES, "main.mail": MAIN}
    for name, text in project.items():
        editor.save(name, text)
        await editor.type(text, name)
    for name, text in project.items():
        for length in range(len(text) + 1):
            editor.save(name, text[:length])
            found = await editor.type(text[:length], name)
            assert sorted(code for _, code, _ in found) == codes(editor.folder)


def codes(folder):
    try:
        load(folder / "main.mail")
    except CompileError as error:
        return sorted(each.code for each in error.diagnostics if "ENTRY" not in each.code)
    return []
