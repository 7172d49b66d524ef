"""The VS Code extension keeps up with the language, and the server is an extra."""

import json
import re
import subprocess
import sys

from mas_compiler.mail.cursor import Cursor
from support import ROOT

EXTENSION = ROOT / "editors/vscode"
# With the examples' provider, it enters every block that has keywords of its own.
PROGRAM = """
import "template.mail" as Template
provider P { type openai  stream false }
tool T { input { a: List<Int> optional } output Int  effect read  require input { true } }
agent A { provider P  model "m"  output Int  on_limit fail  limits { time 1s }
  price { input 1 output 1 }  sources { S max_chars 1 }  tools { allow T approve when true } }
workflow W { input Int  output Int
  step a { agent A save as a }
  step b { ask Int { prompt "?" } save as b }
  step c { receive Int { signal "s" } save as c }
  race { branch { sleep 1s } }
  try {} catch e {}
  loop l { output Int max 1 break 1 save as l }
  for x in [1] max 1 { yield if not (x < 1 and true or false) then 1 else 2 save as xs }
  finish with 1 }
"""


def test_the_grammar_has_exactly_the_words_that_the_parser_looks_for(mail, monkeypatch):
    sought = set()

    def listening(method):
        def listen(cursor, *texts):
            sought.update(text for text in texts if text.isidentifier())
            return method(cursor, *texts)

        return listen

    monkeypatch.setattr(Cursor, "at", listening(Cursor.at))
    monkeypatch.setattr(Cursor, "accept", listening(Cursor.accept))
    template = (ROOT / "examples/refund/local_model.mail").read_text("utf-8")
    mail(PROGRAM, template=template)
    rules = json.loads((EXTENSION / "mail.tmLanguage.json").read_text("utf-8"))["repository"]
    matches = (rule["match"] for rule in rules["keywords"]["patterns"])
    listed = {word for match in matches for word in re.findall(r"[(|](\w+)(?=[|)])", match)}
    assert listed == sought


def test_without_the_extra_the_command_says_how_to_get_it():
    code = "import sys; sys.modules['pygls'] = None; from mas_actors.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "lsp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: the language server needs the `lsp` extra")
