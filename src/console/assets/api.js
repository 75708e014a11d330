// Calls the HTTP API, within a session. The key is sent once, and kept nowhere.

/** @type {Api.Session | null} */
export let session = null;

/** @type {Api.Document} */
let routes = { paths: {} };
let sessionEnded = () => {};

/** Longer than the slowest read, a lookup on the chains. */
const READ_TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/**
 * A template whose values each stay one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * Leaves out the parameters that have no value.
 * @param {string} base
 * @param {Parameters} parameters
 */
export function withQuery(base, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const query = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return query ? `${base}?${query}` : base;
}

/**
 * Relative to the console, so that both may sit under a proxy's prefix.
 * @param {string} route
 */
export const url = (route) => `..${route}`;

/**
 * @template T
 * @param {string} route
 * @param {Parameters} [parameters]
 * @returns {Promise<T>}
 */
export function get(route, parameters = {}) {
  return call(withQuery(route, parameters), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
}

/**
 * A list's first page.
 * @template T
 * @param {string} route
 * @param {Parameters} [parameters]
 * @returns {Promise<T[]>}
 */
export async function list(route, parameters) {
  return /** @type {Api.Page<T>} */ (await get(route, parameters)).data;
}

/**
 * @template T
 * @param {string} route
 * @param {object} body a file, or what to send as JSON
 * @returns {Promise<T>}
 */
export function post(route, body) {
  return call(route, { method: "POST", body: body instanceof File ? body : JSON.stringify(body) });
}

/**
 * Whether the session's role may call a route, as the API's own document has it.
 * @param {string} route such as "get /v1/acts"
 */
export function may(route) {
  const [method, template] = route.split(" ");
  return routes.paths[template][method].security?.some(({ key }) => key[0] === session?.role) ?? true;
}

/** @param {string} key */
export async function signIn(key) {
  if (!/^ct_\w+$/.test(key)) throw new ApiError(400, "That is not a key: one begins with ct_.");
  await call("/v1/session", { method: "POST" }, { authorization: `Bearer ${key}` });
  if (!(await resumeSession()))
    throw new ApiError(401, "The browser did not keep the session's cookie: allow cookies.");
}

/** Whether the browser's cookie is that of a live session. */
export async function resumeSession() {
  try {
    const found = await get("/v1/session");
    routes = await get("/openapi.json");
    session = found;
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return false;
    throw error;
  }
}

export async function signOut() {
  await call("/v1/session", { method: "DELETE" });
  session = null;
}

/** @param {() => void} handler called when the session expires, or its key is revoked */
export function onSessionEnd(handler) {
  sessionEnded = handler;
}

/**
 * @template T
 * @param {string} route
 * @param {RequestInit} request
 * @param {Record<string, string>} [headers]
 * @returns {Promise<T>}
 */
async function call(route, request, headers = { "x-csrf-token": session?.csrf_token ?? "" }) {
  const sentIn = session;
  const silence = () => Promise.reject(new ApiError(0, "chaintally does not answer: it is down, or the way to it is."));
  const response = await fetch(url(route), { ...request, headers }).catch(silence);
  const text = await response.text().catch(silence);
  if (response.ok) return JSON.parse(text || "null");

  if (response.status === 401 && session && session === sentIn) {
    session = null;
    sessionEnded();
  }
  const isOurs = response.headers.get("content-type") === "application/problem+json";
  throw new ApiError(response.status, isOurs ? JSON.parse(text).detail : `The proxy answered ${response.status}.`);
}
