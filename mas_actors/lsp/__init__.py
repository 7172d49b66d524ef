"""The language server for `.mail`. Nothing here is imported until `mas-actors lsp` runs."""
