// Work that outlasts a reload, or a visit to another page. Each tab keeps its own.

export function kept(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null; // The user has turned storage off.
  }
}

/** Return whether the browser had room for it. */
export function keep(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
