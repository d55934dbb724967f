// Sends a file to the uploads API in checked chunks, and goes on after any interruption.
const CHUNK_BYTES = 8 * 1024 ** 2;
const SILENCE_MS = 60_000;
const LONGEST_WAIT_SECONDS = 30;
const MAX_REFUSALS = 5; // of one chunk, as damaged or cut

// Trying again would not help.
export class Refusal extends Error {}

export class Upload {
  // `report` is told the bytes sent so far, and what is going on.
  constructor(file, { url, csrfToken, signal, report }) {
    Object.assign(this, { file, url, csrfToken, signal, report, offset: 0 });
  }

  // Gives the id of the finished upload.
  async send() {
    const { id, offset } = await this.#retrying(() => this.#findOrBegin());
    this.offset = offset;
    const doing = offset ? "Resumed the upload." : "Uploading.";
    let refusals = 0;
    while (this.offset < this.file.size) {
      this.report(this.offset, doing);
      const chunk = await this.#readChunk();
      const url = `${this.url}${id}/?${new URLSearchParams({ offset: this.offset, ...(await checksum(chunk)) })}`;
      const onSent = (bytes) => this.report(this.offset + bytes, doing);
      const reply = await this.#retrying(() => this.#request("PATCH", url, chunk, onSent));
      refusals = reply.status === 400 ? refusals + 1 : 0;
      if (refusals && refusals < MAX_REFUSALS) continue;
      // A 409 gives the right offset, as when a chunk arrived but its reply was lost.
      this.offset = (reply.status === 409 ? reply.body : accepted(reply)).offset;
    }
    return id;
  }

  async #findOrBegin() {
    const { name, size, lastModified } = this.file;
    const wanted = { name: name.trim(), size, fingerprint: `modified ${lastModified}` };
    const open = accepted(await this.#request("GET", this.url)).results;
    const begun = open.find((upload) => Object.keys(wanted).every((key) => upload[key] === wanted[key]));
    return begun ?? accepted(await this.#request("POST", this.url, new URLSearchParams(wanted)));
  }

  async #readChunk() {
    try {
      return await this.file.slice(this.offset, this.offset + CHUNK_BYTES).arrayBuffer();
    } catch {
      throw new Refusal("The file has changed or moved since you chose it. Choose it again.");
    }
  }

  async #retrying(attempt) {
    for (let seconds = 1; ; seconds = Math.min(2 * seconds, LONGEST_WAIT_SECONDS)) {
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof Refusal || this.signal.aborted) throw error;
        this.report(this.offset, `The site does not answer. Trying again in ${seconds} s.`);
        await sleep(seconds * 1000, this.signal);
      }
    }
  }

  // Not fetch, which cannot tell how much of a body has left.
  #request(method, url, body, onSent) {
    this.signal.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let watchdog = setTimeout(abort, SILENCE_MS);
    this.signal.addEventListener("abort", abort);
    request.upload.onprogress = (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, SILENCE_MS);
      onSent?.(event.loaded);
    };
    request.open(method, url);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", this.csrfToken);
    request.send(body);
    return new Promise((resolve, reject) => {
      request.onloadend = () => {
        clearTimeout(watchdog);
        this.signal.removeEventListener("abort", abort);
        const { status, response } = request;
        const passing = [0, 408, 429].includes(status) || (status >= 500 && status !== 507);
        if (passing) reject(new Error(`The site answered ${status}.`));
        else resolve({ status, body: response });
      };
    });
  }
}

function accepted({ status, body }) {
  if (status < 300 && body) return body;
  if (status === 401 || status === 403) throw new Refusal("Reload this page and sign in. The upload then goes on from where it stopped.");
  throw new Refusal(Object.values(body?.errors ?? {}).flat().join(" ") || body?.detail || `The site answered ${status}.`);
}

// Browsers offer this only over HTTPS and on localhost. The site checks each layer's digest anyway.
async function checksum(bytes) {
  if (!crypto.subtle) return {};
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return { sha256: Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") };
}

function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal.addEventListener("abort", wake);
  });
}
