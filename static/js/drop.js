// <drop-zone> uploads code, then fires "script-uploaded" with the API's answer as its detail.
import { droppedEntries, pickedEntries } from "./chosen-files.js";
import { renewToken } from "./session.js";
import { tar } from "./tar.js";

const MB = 1024 ** 2;
const KEEP_DATA = "Keep data on the cluster, and link it in as the data folder.";

class DropZone extends HTMLElement {
  #request = null;

  constructor() {
    super();
    this.addEventListener("click", (event) => this.#clicked(event.target.closest("button")));
    this.addEventListener("change", (event) => this.#picked(event));
    this.addEventListener("input", (event) => event.stopPropagation());
    this.addEventListener("keydown", (event) => this.#pressed(event));
    this.addEventListener("dragover", (event) => this.#dragged(event, true));
    this.addEventListener("dragleave", (event) => this.#dragged(event, false));
    this.addEventListener("drop", (event) => this.#dropped(event));
  }

  #clicked(button) {
    const { pick, open, send, stop } = button?.dataset ?? {};
    if (pick) this.querySelector(`[data-input=${pick}]`).click();
    if (open) this.#open(button.ariaExpanded === "true" ? null : open);
    if (send) this.#sendTyped(send);
    if (stop !== undefined) this.#request?.abort();
  }

  #pressed(event) {
    if (event.key !== "Enter" || event.target.id !== "drop-path-value") return;
    event.preventDefault();
    this.#sendTyped("cluster_path");
  }

  #open(name) {
    for (const button of this.querySelectorAll("[data-open]")) {
      button.ariaExpanded = button.dataset.open === name;
      this.querySelector(`[data-panel=${button.dataset.open}]`).hidden = button.dataset.open !== name;
    }
    if (name) this.#box(name).focus();
  }

  #box(name) {
    return this.querySelector(`[data-panel=${name}] :is(input, textarea)`);
  }

  #picked(event) {
    event.stopPropagation();
    if (!event.target.files?.length) return;
    this.#sendFiles(pickedEntries(event.target).filter(({ path }) => !this.#skips(path)));
  }

  #dragged(event, over) {
    if (!event.dataTransfer.types.includes("Files")) return false;
    event.preventDefault();
    this.classList.toggle("dragging", over);
    return true;
  }

  async #dropped(event) {
    if (!this.#dragged(event, false)) return;
    this.#say("Reading…");
    const skips = (path, count) => this.#skips(path) || count > 2 * this.dataset.mostFiles;
    const entries = await droppedEntries(event.dataTransfer, skips).catch(() => null);
    if (entries) this.#sendFiles(entries);
    else this.#say("", "The browser could not read all of that. Make a zip of it, and drop the zip.");
  }

  #skips(path) {
    const skipped = this.dataset.skipped.split("/");
    return path.split("/").some((part) => skipped.includes(part));
  }

  #sendFiles(entries) {
    const { mostMb, mostFiles } = this.dataset;
    const files = entries.filter(({ file }) => file);
    const size = files.reduce((sum, { file }) => sum + file.size, 0);
    if (!files.length) return this.#say("", "There are no files in that.");
    if (size > mostMb * MB) {
      return this.#say("", `An upload can be ${mostMb} MB, and this is ${Math.ceil(size / MB)} MB. ${KEEP_DATA}`);
    }
    if (entries.length > 2 * mostFiles || files.length > mostFiles) {
      return this.#say("", `A project can hold ${(+mostFiles).toLocaleString()} files, and this has more. ${KEEP_DATA}`);
    }
    const alone = entries.length === 1 && !entries[0].path.includes("/");
    this.#send("file", alone ? entries[0].file : tar(entries, "project.tar"));
  }

  #sendTyped(name) {
    const { value } = this.#box(name);
    if (value.trim()) return this.#send(name, value);
    this.#say("", name === "text" ? "Paste the code first." : "Type the path first.");
  }

  async #send(name, value) {
    this.#request?.abort();
    const request = (this.#request = new XMLHttpRequest());
    const progress = this.querySelector("progress");
    request.upload.onprogress = ({ loaded, total }) => {
      progress.value = loaded / total;
      if (loaded === total) this.#say("Checking the code…");
    };
    request.onload = () => this.#answered(request);
    request.onerror = () => this.#say("", "The upload did not reach Muster. Check your connection, and try again.");
    request.onabort = () => this.#say("Stopped.");
    request.onloadend = () => (progress.parentElement.hidden = true);
    const body = new FormData();
    body.append(name, value);
    if (this.querySelector("[data-keep]")?.checked) body.append("keep_other_files", "true");
    progress.value = 0;
    progress.parentElement.hidden = false;
    this.#say("Uploading…");
    const token = await renewToken().catch((error) => this.#say("", error.message));
    if (request !== this.#request) return;
    if (!token) return request.onloadend();
    request.open("POST", this.dataset.action);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", token);
    request.send(body);
  }

  #answered({ status, response }) {
    if (status === 201) {
      this.#say(`Added ${response.name}.`);
      this.#open(null);
      this.dispatchEvent(new CustomEvent("script-uploaded", { bubbles: true, detail: response }));
    } else if (status === 401) {
      this.#say("", "You have been signed out. Sign in again in another tab, and then try again.");
    } else if (status === 413) {
      this.#say("", `The web server in front of Muster refuses an upload this large. ${KEEP_DATA}`);
    } else {
      const messages = response?.errors?.map(({ message }) => message);
      this.#say("", messages?.join(" ") ?? `The upload failed (error ${status}). Try again.`);
    }
  }

  #say(status, error = "") {
    this.querySelector(":scope > [role=status]").textContent = status;
    const alert = this.querySelector("[role=alert]");
    alert.textContent = error;
    if (error.includes(KEEP_DATA)) alert.append(" ", this.#linkToFiles());
  }

  // In another tab, so that the form keeps what has been typed.
  #linkToFiles() {
    const link = { href: this.dataset.filesUrl, target: "_blank", textContent: "Upload the data in Files" };
    return Object.assign(document.createElement("a"), link);
  }
}

customElements.define("drop-zone", DropZone);
