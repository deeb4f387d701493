// “From Git” has the login node clone a repository, then fires "script-uploaded" as an upload does.
import { NO_ANSWER } from "./refusals.js";
import { renewToken } from "./session.js";

const POLL_MS = 400;
const MAX_MISSED_POLLS = 75;
const panel = document.getElementById("drop-git");

class GitClone {
  #operation = null;
  #button = panel.querySelector("[data-clone]");
  #halt = panel.querySelector("[data-halt]");
  #host = panel.querySelector("select");
  #log = panel.querySelector("pre");
  #problem = panel.querySelector("[data-problem]");

  constructor() {
    this.#button.addEventListener("click", () => this.#clone());
    this.#halt.addEventListener("click", () => this.#stop());
    panel.addEventListener("keydown", (event) => this.#pressed(event));
    panel.addEventListener("focusin", () => this.#followTheForm(), { once: true });
  }

  #pressed(event) {
    if (event.key !== "Enter" || !event.target.dataset.box) return;
    event.preventDefault();
    this.#button.click();
  }

  #followTheForm() {
    const chosen = panel.closest("form")?.elements.cluster?.value;
    if ([...this.#host.options].some(({ value }) => value === chosen)) this.#host.value = chosen;
  }

  async #clone() {
    const order = { script: +panel.dataset.script || null };
    for (const box of panel.querySelectorAll("[data-box]")) order[box.dataset.box] = box.value;
    this.#button.disabled = true;
    this.#problem.textContent = "";
    this.#show("");
    try {
      this.#operation = await this.#post(`clusters/${this.#host.value}/clone`, order);
      this.#halt.hidden = false;
      await this.#watch();
      this.#conclude(this.#operation);
    } catch (error) {
      this.#problem.textContent = error.message;
    }
    this.#button.disabled = false;
    this.#halt.hidden = true;
  }

  async #watch() {
    for (let missed = 0; !this.#operation.ended; ) {
      const { log, state, cluster, id } = this.#operation;
      this.#show(log || (state === "waiting" ? "Waiting for a worker…" : `Logging in to ${cluster}…`));
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      try {
        [this.#operation, missed] = [await this.#ask(`operations/${id}`), 0];
      } catch (error) {
        if (++missed > MAX_MISSED_POLLS) throw error;
      }
    }
  }

  #conclude({ state, message, fix, output, result }) {
    this.#show(state === "succeeded" ? `${message} ${fix}` : output);
    if (state !== "succeeded") throw new Error(`${message} ${fix}`);
    const detail = { id: result.script, name: result.name };
    panel.dispatchEvent(new CustomEvent("script-uploaded", { bubbles: true, detail }));
  }

  #stop() {
    this.#post(`operations/${this.#operation.id}/stop`, {}).catch(({ message }) => {
      this.#problem.textContent = message;
    });
  }

  #show(text) {
    this.#log.textContent = text;
    this.#log.hidden = !text;
  }

  async #post(route, body) {
    const headers = { "X-CSRFToken": await renewToken(), "Content-Type": "application/json" };
    return this.#ask(route, { method: "POST", headers, body: JSON.stringify(body) });
  }

  async #ask(route, options) {
    const response = await fetch(panel.dataset.api + route, options).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (response?.ok && answer) return answer;
    throw new Error(answer?.errors?.map(({ message }) => message).join(" ") ?? NO_ANSWER);
  }
}

new GitClone();
