// Moves the sheet over the log: it follows the end, stays put while the reader is elsewhere, and
// fetches more as they near either edge.
import { ask, isGone, mustRest } from "../refusals.js";
import { follow } from "./live.js";
import { Sheet } from "./sheet.js";

const NEAR_PX = 800;
const AT_END_PX = 4;
const RETRY_MS = 2000;

export class Viewer {
  /** The sheet reaches the log's end, and the stream extends it. */
  attached = false;
  following = false;
  #request = null;
  #top = 0;
  #streamed = null;

  constructor(scroller, url, onChange, onCrowded) {
    Object.assign(this, { scroller, url, onChange, onCrowded });
    scroller.addEventListener("scroll", () => this.#settle(), { passive: true });
    new ResizeObserver(() => this.sheet && this.keepingPlace(() => {})).observe(scroller);
  }

  get loading() {
    return this.#request !== null;
  }

  /** `view` is {attempt, log, q}. `at` is "start", a line's address, or empty for the end. */
  open(view, at = "") {
    this.#attach(false);
    this.#fetch({ ...view, at }, (opening) => this.show(opening, view, at));
  }

  show(opening, view, at) {
    this.sheet = new Sheet(this.scroller.firstElementChild, opening, { ...view, attempt: opening.attempt });
    this.scroller.classList.toggle("merged", opening.logs.length > 1);
    const linked = opening.linked && this.sheet.find(...opening.linked);
    linked?.classList.add("linked");
    this.following = !linked && at !== "start";
    this.#scrollTo(linked ? linked.offsetTop - this.scroller.clientHeight / 3 : this.following ? 1e9 : 0);
    // Paging would never catch up with a flood, but the stream skips ahead.
    this.#attach(opening.exhausted || this.following, opening.live);
    this.#settle();
  }

  goToEnd() {
    if (!this.attached) return this.open(this.sheet.view);
    this.following = true;
    this.#scrollTo(1e9);
    this.#settle();
  }

  query() {
    return new URLSearchParams({ ...this.sheet.view, after: this.sheet.end.join("."), changes: 1 });
  }

  /** After a stream's first batch, most give only the ends of the logs that have `moved`. */
  onRows(rows) {
    const start = this.#streamed;
    const batch = rows.moved ? { ...rows, start, end: Object.assign([...start], rows.moved) } : rows;
    this.#streamed = batch.end;
    this.keepingPlace((sheet) => {
      if (!this.following && (sheet.fullness >= 1 || !sheet.continues(batch))) return this.#attach(false);
      if (sheet.continues(batch)) sheet.append(batch);
      else sheet.replace(batch);
      if (this.following) sheet.trimStart();
    });
  }

  #attach(attached, live = false) {
    if (!attached && !this.attached) return;
    this.attached = attached;
    follow(attached ? this : null, live);
  }

  get #below() {
    return this.scroller.scrollHeight - this.scroller.scrollTop - this.scroller.clientHeight;
  }

  #scrollTo(top) {
    this.scroller.scrollTop = top;
    this.#top = this.scroller.scrollTop;
  }

  // Scroll events come a frame late, so this is also asked before each change.
  #noteScrolling() {
    const moved = this.scroller.scrollTop - this.#top;
    if (moved < 0 && this.#below > AT_END_PX) this.following = false;
    if (moved > 0 && this.#below <= AT_END_PX && this.attached) this.following = true;
    this.#top = this.scroller.scrollTop;
  }

  keepingPlace(edit) {
    this.#noteScrolling();
    const anchor = this.following ? null : this.#anchor();
    const was = anchor?.offsetTop;
    edit(this.sheet);
    if (this.following) this.#scrollTo(1e9);
    else if (anchor?.isConnected && anchor.offsetTop !== was) this.#scrollTo(this.#top + anchor.offsetTop - was);
    this.#settle();
  }

  #anchor() {
    const bottom = this.#top + this.scroller.clientHeight;
    const inSight = (row) => row.offsetTop + row.offsetHeight > this.#top && row.offsetTop < bottom;
    const { element } = this.sheet;
    return [...element.querySelectorAll(".linked"), ...element.children].find(inSight);
  }

  #settle() {
    this.#noteScrolling();
    if (!this.loading) this.#fill();
    this.onChange();
  }

  #fill() {
    const { sheet } = this;
    // Folded lines take no room, so a sheet full of them could never be paged.
    if (sheet.fullness >= 1 && this.scroller.scrollHeight < this.scroller.clientHeight + 2 * NEAR_PX) this.onCrowded();
    if (this.loading) return;
    // A search goes on to the start by itself, so that its count is of the whole log.
    const wantsEarlier = this.#top < NEAR_PX || (sheet.view.q && sheet.fullness < 0.5);
    if (!this.attached && this.#below < NEAR_PX) this.#later();
    else if (!sheet.atStart && wantsEarlier) this.#earlier();
  }

  #earlier() {
    const before = this.sheet.start.join(".");
    this.#fetch({ ...this.sheet.view, before }, (batch) =>
      this.keepingPlace((sheet) => {
        if (sheet.start.join(".") !== before) return; // the stream moved the sheet meanwhile
        sheet.prepend(batch);
        if (!this.following && sheet.trimEnd()) this.#attach(false);
      }),
    );
  }

  #later() {
    this.#fetch(this.query(), (batch) =>
      this.keepingPlace((sheet) => {
        sheet.append(batch);
        sheet.trimStart();
        this.#attach(batch.exhausted, batch.live);
        this.following = this.attached && this.#below <= AT_END_PX;
      }),
    );
  }

  async #fetch(query, use) {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    const url = `${this.url}?${new URLSearchParams(query)}`;
    while (!signal.aborted) {
      const response = mustRest() ? null : await ask(url, { signal });
      if (response && isGone(response)) return;
      const batch = response?.ok && (await response.json().catch(() => null));
      if (batch && !signal.aborted) {
        this.#request = null;
        return use(batch);
      }
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
