// Addresses of pages. They follow the `#`, so the server needs to know none of them.

import { queryText } from "./api.js";

export const runsLink = (query = {}) => `#/runs${queryText(query)}`;
export const inboxLink = (query = {}) => `#/inbox${queryText(query)}`;
export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;

export function currentRoute() {
  const [, section, id, query] = /^#\/(\w+)\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { section, id: id && decoded(id), query: new URLSearchParams(query) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
