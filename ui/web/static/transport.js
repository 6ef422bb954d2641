// How the page reaches Reprise. `transport` is undefined if the address lacked its secret.
//
// open(tab) returns what acts as a WebSocket of text: send, close, onopen, onmessage and onclose.
// seemsRefused() tells, after one that never opened, whether the secret may be void.
import { throughRelay } from "./relay.js";

const SECRET = /^#(token|key)=/;

export const hasNewSecret = () => SECRET.test(location.hash);

// The secret leaves the address bar at once. Session storage belongs to this tab and this port.
function takeSecret() {
  const given = hasNewSecret() ? location.hash.slice(1) : "";
  if (given) history.replaceState(null, "", location.pathname);
  try {
    if (given) sessionStorage.secret = given;
    return sessionStorage.secret;
  } catch {
    return given; // storage is switched off, so a reload will need the address again
  }
}

function direct(token) {
  return {
    open: (tab) => new WebSocket(`ws://${location.host}/socket/${tab}`, ["reprise", `token.${token}`]),
    // A browser does not say why a WebSocket failed. If the server is there, it was the token.
    seemsRefused: async () => (await fetch("/", { method: "HEAD" }).catch(() => null))?.ok,
  };
}

const secret = new URLSearchParams(takeSecret());
const token = secret.get("token")?.match(/^[\w-]+/)?.[0];
const key = secret.get("key")?.match(/^[\w-]{22}/)?.[0];
export const transport = key ? throughRelay(key, secret.get("relay")) : token && direct(token);
