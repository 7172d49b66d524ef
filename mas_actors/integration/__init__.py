"""MAILang's host protocol: a client on stdin and stdout runs workflows, and supplies the tools."""
