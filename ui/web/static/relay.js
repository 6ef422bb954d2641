// The page's end of an encrypted connection through a relay. ui/web/remote/cipher.py is the other
// end, and describes the frames.
const [PART, LAST, BEAT, REFUSAL, REVOKED] = [0, 1, 2, 3, 4];
const SALT_BYTES = 32;
const PART_BYTES = 60 * 1024;
const HANDSHAKE_MS = 10_000;
const BEAT_MS = 5000;
const CLOSED_WITH_REASON = 4000;
const CLOSED_FOR_GOOD = 4001;
// A relay is not trusted, so its own words are never shown.
const RELAY_REASONS = {
  4004: "your computer is not at the relay; it is offline, the key in this address is wrong, or this pairing has ended",
  4029: "the relay is full",
};

const { subtle } = crypto;
const encode = (text) => new TextEncoder().encode(text);
const hkdf = (salt, purpose) => ({ name: "HKDF", hash: "SHA-256", salt, info: encode(`reprise 1 ${purpose}`) });

// Without an `address`, the relay is what served this page.
export function throughRelay(keyText, address) {
  const bytes = Uint8Array.from(atob(keyText.replaceAll("-", "+").replaceAll("_", "/")), (one) => one.charCodeAt(0));
  const key = subtle.importKey("raw", bytes, "HKDF", false, ["deriveBits", "deriveKey"]);
  const relay = new URL(address ?? ".", location.href).href.replace(/^http/, "ws");
  return { open: (tab) => new EncryptedSocket(key, relay, tab), seemsRefused: () => false };
}

// One direction of one connection. A frame's number is its nonce, so it opens only in its place.
class Direction {
  #key;
  #count = 0n;

  constructor(key, salt, purpose) {
    this.#key = subtle.deriveKey(hkdf(salt, purpose), key, { name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
  }

  async next(operation, data) {
    const iv = new DataView(new ArrayBuffer(12));
    iv.setBigUint64(4, this.#count++);
    return new Uint8Array(await subtle[operation]({ name: "AES-GCM", iv }, await this.#key, data));
  }
}

// Acts as a WebSocket of text. It opens once the computer has proved that it has the key, and
// closes at the first frame that is not the next one that the computer sent.
class EncryptedSocket {
  #socket;
  #outgoing;
  #incoming;
  #sending = Promise.resolve();
  #receiving = Promise.resolve();
  #decoder = new TextDecoder();
  #text = "";
  #sentAt = 0;
  #isOpen = false;
  #isClosed = false;
  #timer = setTimeout(() => this.close(), HANDSHAKE_MS);

  constructor(key, relay, tab) {
    this.#connect(key, relay, tab).catch(() => this.close());
  }

  send(text) {
    const bytes = encode(text);
    for (let at = 0; at < bytes.length; at += PART_BYTES) {
      this.#sendFrame(at + PART_BYTES < bytes.length ? PART : LAST, bytes.subarray(at, at + PART_BYTES));
    }
  }

  close(code = 1000, reason = "") {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.#socket?.close();
    this.onclose?.({ code, reason });
  }

  async #connect(pendingKey, relay, tab) {
    const key = await pendingKey;
    const digest = new Uint8Array(await subtle.deriveBits(hkdf(new Uint8Array(), "channel"), key, 128));
    const channel = [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    if (this.#isClosed) return;
    const salt = crypto.getRandomValues(new Uint8Array(2 * SALT_BYTES));
    const greet = (theirs) => {
      if (theirs.byteLength !== SALT_BYTES) throw new Error("not a greeting");
      salt.set(new Uint8Array(theirs), SALT_BYTES);
      this.#outgoing = new Direction(key, salt, "from page");
      this.#incoming = new Direction(key, salt, "from computer");
      this.send(JSON.stringify({ tab, agent: navigator.userAgent }));
    };
    const inTurn = (step) => {
      this.#receiving = this.#receiving
        .then(step)
        .catch(() => this.close(CLOSED_WITH_REASON, "a message was changed on its way"));
    };
    const socket = (this.#socket = new WebSocket(`${relay}page/${channel}`));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(salt.slice(0, SALT_BYTES));
    socket.onmessage = ({ data }) => inTurn(() => (this.#incoming ? this.#receive(data) : greet(data)));
    socket.onclose = ({ code }) => inTurn(() => this.close(CLOSED_WITH_REASON, RELAY_REASONS[code]));
  }

  async #receive(frame) {
    const plain = await this.#incoming.next("decrypt", frame);
    if (this.#isClosed) return;
    const [kind, body] = [plain[0], plain.subarray(1)];
    if (kind === REVOKED) return this.close(CLOSED_FOR_GOOD);
    if (kind === REFUSAL) return this.close(CLOSED_WITH_REASON, new TextDecoder().decode(body));
    if (Date.now() - this.#sentAt > BEAT_MS) this.#sendFrame(BEAT, []);
    if (!this.#isOpen) {
      this.#isOpen = true;
      clearTimeout(this.#timer);
      return void queueMicrotask(() => this.onopen?.());
    }
    this.#text += this.#decoder.decode(body, { stream: true });
    // A part of a long message is passed on as an empty one, which shows that the line is alive.
    const data = kind === LAST ? this.#text : "{}";
    if (kind === LAST) this.#text = "";
    queueMicrotask(() => this.onmessage?.({ data })); // so that its faults are not taken for the line's
  }

  #sendFrame(kind, body) {
    const plain = new Uint8Array(1 + body.length);
    plain[0] = kind;
    plain.set(body, 1);
    this.#sentAt = Date.now();
    this.#sending = this.#sending.then(async () => {
      const frame = await this.#outgoing.next("encrypt", plain);
      if (!this.#isClosed) this.#socket.send(frame);
    });
  }
}
