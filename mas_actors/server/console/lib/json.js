// JSON whose numbers never pass through a float that cannot hold them.

export const isExact = typeof JSON.rawJSON === "function";

/** An integer past 2^53 stays as it was written, and `JSON.stringify` writes it back so. */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (key, value, { source }) => {
    const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isRounded ? JSON.rawJSON(source) : value;
  });
}

/** For what a person typed: every number stays as it was written. */
export function parseVerbatim(text) {
  return JSON.parse(text, (key, value, { source }) =>
    typeof value === "number" ? JSON.rawJSON(source) : value,
  );
}

/** A redaction hook may put any value where text is expected. */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}
