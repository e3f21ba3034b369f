// The line to the kernel: one message in flight at a time, and a word when nothing answers.

const SLOW_MS = 2500;
const GONE = "This dashboard's kernel has stopped or restarted. Run its cell again, or reload the app.";
const SILENT = "The kernel is not answering. A cell may be running; if none is, run this cell again.";

class Link {
  constructor(model, node, onChange) {
    Object.assign(this, { model, node, onChange, queue: new Map(), inFlight: null, trouble: "" });
    model.on("msg:custom", ({ kind, token }) => {
      if (kind !== "done" || token !== this.inFlight?.token) return;
      this.inFlight = null;
      this.sendNext();
      this.check();
      onChange();
    });
    this.timer = setInterval(() => this.check(), 500);
  }

  // A drag's many values share a key, so only the newest waits.
  send(message, key = Symbol()) {
    this.queue.delete(key);
    this.queue.set(key, message);
    this.sendNext();
  }

  sendNext() {
    if (this.inFlight || !this.queue.size || this.isGone()) return;
    const [[key, message]] = this.queue;
    this.queue.delete(key);
    this.inFlight = { key, token: Math.random(), sentAt: performance.now() };
    this.model.send({ ...message, token: this.inFlight.token });
  }

  isUnanswered(key) {
    return this.queue.has(key) || this.inFlight?.key === key;
  }

  get isBusy() {
    return Boolean(this.inFlight);
  }

  // Hosts that tell us nothing of their kernel are covered by the time-out in `check`.
  isGone() {
    const manager = this.model.widget_manager;
    const kernel = manager?.kernel;
    this.hadKernel ||= Boolean(kernel);
    const hasStopped = this.hadKernel && (!kernel || kernel.isDisposed || kernel.status === "dead");
    const isCutOff = kernel?.connectionStatus === "disconnected";
    return hasStopped || isCutOff || Boolean(this.node.closest(".jupyter-widgets-disconnected"));
  }

  check() {
    const isSlow = this.inFlight && performance.now() - this.inFlight.sentAt > SLOW_MS;
    const trouble = this.isGone() ? GONE : isSlow && !this.isWorking ? SILENT : "";
    if (trouble === this.trouble) return;
    this.trouble = trouble;
    this.onChange();
  }

  close() {
    clearInterval(this.timer);
  }
}
