// Keeps what the user has typed across reloads. Trajectories can hold secrets, so they go in the
// tab's own storage, which ends with the tab. The API key is never stored.
const STORAGE_KEY = "tacit-drafts";

let isSaved = true;

export function loadDrafts() {
  const empty = { drafts: [], draft: null, example: null };
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? empty;
  } catch {
    return empty;
  }
}

export function saveDrafts(state) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
    isSaved = true;
  } catch {
    // Storage is full or turned off, which matters only once there is something to lose.
    isSaved = state.drafts.length === 0;
  }
  document.getElementById("storage-problem").hidden = isSaved;
}

addEventListener("beforeunload", (event) => {
  if (!isSaved) event.preventDefault();
});
