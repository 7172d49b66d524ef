"""The `.mail` front end: it parses, resolves names and lowers. Type rules are the validator's."""
