// Calls the service, and turns each way in which that can fail into a plain sentence.

// Just over the service's default deadline, so that its own refusal comes first.
const TIMEOUT_SECONDS = 310;

const STATUS_ADVICE = {
  403: "A proxy may be refusing this request.",
  404: "Check that this address leads to Tacit.",
  413: "The trajectory is larger than a proxy allows.",
  429: "There are too many requests. Try again soon.",
  502: "A proxy could not reach Tacit. Check that Tacit is running.",
  503: "The service is not available. Try again soon.",
  504: "A proxy stopped waiting for Tacit. Try again, or send a shorter run.",
};

// A failure whose message is written for the user. `code` is the service's, or one of the page's.
export class Problem extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

// `isExpected` tells Tacit's reply from another 200, such as a proxy's sign-in page.
export async function post(route, body, isExpected, { key, signal }) {
  const headers = { "content-type": "application/json", ...keyHeader(key) };
  const { status, reply } = await exchange(route, { method: "POST", headers, body }, signal);
  if (status === 401) throw keyRefusal(key);
  if (status !== 200) throw refusal(status, reply);
  if (reply && isExpected(reply)) return reply;
  throw new Problem("The answer did not come from Tacit. A proxy may want you to sign in: reload the page.");
}

function keyHeader(key) {
  // The service has no other keys, and `fetch` throws on most other characters.
  const odd = [...key].findIndex((character) => !/[!-~]/.test(character));
  if (odd < 0) return key ? { "x-api-key": key } : {};
  const message = `Character ${odd + 1} of the API key cannot be part of a key, which is ASCII without spaces. Copy the key again.`;
  throw new Problem(message, "unauthorized");
}

async function exchange(route, request, cancelled) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_SECONDS * 1000);
  try {
    const response = await fetch(route, { ...request, signal: AbortSignal.any([cancelled, timeout.signal]) });
    return { status: response.status, reply: parseOrNull(await response.text()) };
  } catch {
    if (timeout.signal.aborted) {
      throw new Problem(`The service did not answer within ${TIMEOUT_SECONDS} seconds. Try again, or send a shorter run.`);
    }
    throw new Problem(`The service at ${location.host} could not be reached. Check that it is running, then try again.`);
  } finally {
    clearTimeout(timer);
  }
}

function parseOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function keyRefusal(key) {
  const message = key
    ? "The service did not accept this key (HTTP 401). Check the API key field."
    : "This service needs a key (HTTP 401). Enter it in the API key field.";
  return new Problem(message, "unauthorized");
}

function refusal(status, reply) {
  const error = reply?.error;
  const isTacits = typeof error?.code === "string" && typeof error.message === "string" && "id" in reply;
  if (isTacits) return new Problem(`Tacit answered: ${error.message} (HTTP ${status}).`, error.code);

  // Proxies and gateways keep their explanations under these names.
  const said = [error?.message, error, reply?.message, reply?.detail].find((text) => typeof text === "string");
  const advice = STATUS_ADVICE[status] ?? "The request failed on its way to Tacit.";
  return new Problem(`${advice} (HTTP ${status}${said ? `: ${said.slice(0, 300)}` : ""})`);
}
