// Sends the agent form without leaving the page, so a refusal loses no chosen file or typed secret.
import { Refusal, Upload } from "./resumable.js";

const form = document.querySelector("#agent-form");
const [submit, pause] = form.querySelectorAll(".actions button");
const sending = form.querySelector(".sending");
const [bar, status, amount] = sending.querySelectorAll("progress, [role=status], .amount");
const warnOfLeaving = (event) => event.preventDefault();

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const pausing = new AbortController();
  pause.onclick = () => pausing.abort();
  showErrors({});
  setBusy(true);
  let outcome = {};
  try {
    outcome = await send(pausing.signal);
  } catch (error) {
    if (!pausing.signal.aborted) {
      const lost = "The site did not answer. Try again: what was uploaded is kept.";
      outcome = { errors: { __all__: [error instanceof Refusal ? error.message : lost] } };
    }
  }
  setBusy(false);
  if (outcome.url) return window.location.assign(outcome.url);
  if (outcome.errors) {
    sending.hidden = true;
    return showErrors(outcome.errors);
  }
  status.textContent = "Paused.";
  submit.textContent = "Resume";
  submit.focus();
});

async function send(signal) {
  const fields = new FormData(form);
  const file = form.elements.image?.files[0];
  fields.delete("image");
  if (file) {
    if (fields.get("reference")?.trim()) return { errors: { reference: ["Give a file or a reference, not both."] } };
    const checked = await post("?before-upload", fields);
    if (checked.errors) return checked;
    const report = (bytes, doing) => showProgress(bytes, file.size, doing);
    const csrfToken = fields.get("csrfmiddlewaretoken");
    sending.hidden = pause.hidden = false;
    report(0, "Starting.");
    sending.scrollIntoView({ block: "center" });
    fields.set("upload", await new Upload(file, { url: form.dataset.uploads, csrfToken, signal, report }).send());
    pause.hidden = true;
  }
  return post("", fields);
}

async function post(query, body) {
  const headers = { Accept: "application/json" };
  const response = await fetch(window.location.pathname + query, { method: "POST", body, headers });
  if (response.redirected || response.status === 403) throw new Refusal("Reload this page and sign in. What was uploaded is kept.");
  if (response.status === 400 || response.status === 413) throw new Refusal("The settings are too large.");
  return response.json();
}

function setBusy(busy) {
  submit.disabled = busy;
  pause.hidden = true;
  for (const field of form.querySelectorAll(".field")) field.inert = busy;
  window[busy ? "addEventListener" : "removeEventListener"]("beforeunload", warnOfLeaving);
}

function showProgress(bytes, size, doing) {
  Object.assign(bar, { max: size, value: bytes });
  if (status.textContent !== doing) status.textContent = doing; // read aloud at each change
  const [unit, name] = size < 1024 ** 3 ? [1024 ** 2, "MB"] : [1024 ** 3, "GB"];
  const percent = size ? Math.floor((100 * bytes) / size) : 0;
  amount.textContent = `${(bytes / unit).toFixed(1)} of ${(size / unit).toFixed(1)} ${name} (${percent}%)`;
}

function showErrors(errors) {
  for (const old of form.querySelectorAll(".errorlist, .callout.error")) old.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
  for (const [name, messages] of Object.entries(errors)) {
    const input = form.querySelector(`.field > [name="${name}"]`);
    const note = document.createElement("p");
    Object.assign(note, { textContent: messages.join(" "), className: input ? "errorlist" : "callout error", role: "alert" });
    input?.setAttribute("aria-invalid", "true");
    if (input) input.after(note);
    else sending.before(note);
  }
  form.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
  form.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
}
