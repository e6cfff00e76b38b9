// One Chromium, the `freshwire` program, and a TCP link that can be cut.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Only a test that fails waits this long. */
export const PATIENCE_MS = 60_000;

const target = process.env.CARGO_TARGET_DIR ?? resolve(import.meta.dirname, "../../../target");
const program = process.env.FRESHWIRE ?? resolve(target, "debug/freshwire");

export function launch() {
  const onPath = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath().trim(),
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}

/** Runs the program until it has printed a page's address. */
export async function serve(...args) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  const [exit, kill] = [once(child, "close"), () => child.kill("SIGKILL")];
  process.once("exit", kill);
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    const [status] = await exit;
    process.off("exit", kill);
    return status;
  };
  for await (const link of createInterface(child.stdout)) {
    if (!link.startsWith("http")) continue;
    setImmediate(() => child.stdout.resume());
    return { link, pid: child.pid, log: () => log, stop };
  }
  await stop();
  throw new Error(`freshwire ${args.join(" ")} printed no address: ${log}`);
}

/** A page whose uncaught errors are kept in `page.errors`. */
export async function open(browser, url, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  page.errors = [];
  page.on("pageerror", (error) => page.errors.push(error.message));
  await page.goto(url);
  return page;
}

/** An empty page of the gateway's origin, with the module and some shorthands as globals. */
export async function openBlank(browser, link) {
  const page = await open(browser, new URL("/health", link).href);
  await page.evaluate(async (link) => {
    const { Member } = await import("/freshwire.js");
    const until = async (member, kind, isWanted = () => true) => {
      for (;;) {
        const update = await member.recv();
        if (update.kind === kind && isWanted(update)) return update;
      }
    };
    const join = async (name, options = {}) => {
      const member = await Member.join(options.link ?? link, name, { timeoutMs: 60e3, ...options });
      await until(member, "synced");
      return member;
    };
    const failure = (promise) =>
      promise.then(
        () => "no error",
        (error) => error.kind,
      );
    Object.assign(globalThis, { Member, until, join, failure });
  }, link);
  return page;
}

/** Leads to the gateway of `link`, and keeps what it sees of each connection's start. */
export async function proxy(link) {
  const [url, browsers, gateways, heads] = [new URL(link), new Set(), new Set(), []];
  const port = Number(url.port);
  let received = 0;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    browsers.add(near.on("error", () => {}).once("data", (head) => heads.push(`${head}`)));
    gateways.add(far.on("error", () => near.destroy()));
    far.on("data", (data) => {
      received += data.length;
    });
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = server.address().port;
  return {
    link: url.href,
    heads,
    /** The bytes that the gateway has sent. */
    received: () => received,
    /** Only the browser notices, as when it changes networks. */
    cut() {
      for (const far of gateways) far.unpipe();
      for (const near of browsers) near.unpipe().destroy();
    },
    close() {
      for (const socket of [...browsers, ...gateways]) socket.destroy();
      server.close();
    },
  };
}
