// Members in one page, at a real hub. What is passed to `run` runs in the browser.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { after, afterEach, before, beforeEach, it } from "node:test";
import { openBlank, serve } from "./rig.js";

export function moduleTests(browser) {
  let hub;
  let page;
  const run = (script, argument) => page.evaluate(script, argument);

  before(async () => {
    hub = await serve("hub", "--http", "127.0.0.1:0");
    page = await openBlank(browser, hub.link);
  });
  beforeEach(() =>
    run(async () => Object.assign(globalThis, { ada: await join("ada"), bob: await join("bob") })),
  );
  afterEach(async () => {
    await run(() => Promise.all([ada.close(), bob.close()]));
    assert.deepEqual(page.errors, []);
  });
  after(async () => {
    await page.close();
    await hub.stop();
    assert.ok(!hub.log().includes(hub.link.split("token=")[1]), "the token is in the log");
  });

  it("has its surroundings in view once it has joined, and is still told of each", async () => {
    const seen = await page.evaluate(async (link) => {
      const cy = await Member.join(link, "cy", { timeoutMs: 60e3 });
      const ids = cy.visible().map((object) => object.id);
      const kinds = Array.from({ length: 4 }, () => cy.tryRecv().kind);
      await cy.close();
      return { ids: ids.sort(), kinds };
    }, hub.link);
    const kinds = ["connected", "entered", "entered", "synced"];
    assert.deepEqual(seen, { ids: ["@ada", "@bob"], kinds });
  });

  it("sees others enter, move and leave by the map's rule", async () => {
    const seen = await run(async () => {
      await until(ada, "entered");
      await bob.moveWith(new Float32Array([10, 1.5, 25]), "waving");
      const { object } = await until(ada, "changed");
      await bob.moveTo("studio");
      const left = await until(ada, "left");
      const { map } = ada;
      const sees = ["lecture-hall", "studio"].map((room) => map.sees(0, map.roomNamed(room)));
      const moved = [object.id, object.position, object.text, map.rooms[object.room].name];
      return {
        moved,
        isFresh: object.ageMs < 60e3,
        left: left.object.id,
        sees,
        rest: ada.visible(),
      };
    });
    const moved = ["@bob", [10, 1.5, 25], "waving", "corridor-main"];
    assert.deepEqual(seen, { moved, isFresh: true, left: "@bob", sees: [true, false], rest: [] });
  });

  it("replaces waiting values, but never across an event", async () => {
    const { atEvent, changes } = await run(async () => {
      await until(ada, "entered");
      for (let n = 1; n <= 2000; n++) {
        bob.setPayload(`${n}`);
        if (n === 1000) bob.send("everyone", "half");
      }
      const heard = { changes: 0 };
      while (ada.object("@bob").text !== "2000") {
        if ((await ada.recv()).kind === "event") heard.atEvent = ada.object("@bob").text;
        else heard.changes += 1;
      }
      return heard;
    });
    assert.deepEqual({ atEvent, changes }, { atEvent: "1000", changes: 2 });
  });

  it("carries, hands over and removes objects", async () => {
    const story = await run(async () => {
      await ada.put("torch", null, "lit");
      await ada.moveTo([8, 1.5, 30]);
      while (bob.object("torch")?.position[0] !== 8) await bob.recv();
      const carried = [ada, bob].map((member) => member.object("torch").position);
      const theft = await failure(bob.put("torch", "lobby"));
      await ada.handOver("torch", "bob");
      await Promise.all([
        until(bob, "granted"),
        until(ada, "entered", (it) => !it.object.isAvatar),
      ]);
      const owned = [ada, bob].map((member) => member.owned().map((object) => object.id));
      const text = bob.object("torch").text;
      await bob.remove("torch");
      return { carried, theft, owned, text, gone: (await until(ada, "left")).object.id };
    });
    const [carried, owned] = [Array(2).fill([8, 1.5, 30]), [["@ada"], ["@bob", "torch"]]];
    assert.deepEqual(story, { carried, theft: "notOwner", owned, text: "lit", gone: "torch" });
  });

  it("sends events to a room, a group, members and everyone, and lets observers watch", async () => {
    const heard = await run(async () => {
      const eye = await join("eye", { observer: true });
      await Promise.all([eye.watch(["cafe"]), bob.joinGroup("red"), bob.sync()]);
      await Promise.all([until(eye, "synced"), until(bob, "synced")]);
      ada.moveTo("cafe");
      ada.send({ room: "cafe" }, "room");
      ada.send({ group: "red" }, "group");
      ada.send({ members: ["bob"] }, "member");
      ada.send("everyone", "all", "grüß 🌍");
      const topics = async (member, list = []) => {
        await until(member, "event", ({ event }) => {
          list.push(`${event.sender} ${event.topic} ${event.text}`.trim());
          return event.topic === "all";
        });
        return list;
      };
      const lists = [await topics(bob), await topics(eye), eye.visible().map(({ id }) => id)];
      await eye.close();
      return lists;
    });
    const all = "ada all grüß 🌍";
    assert.deepEqual(heard, [["ada group", "ada member", all], ["ada room", all], ["@ada"]]);
  });

  it("ends each command in one outcome", async () => {
    const outcomes = await run(async () => {
      const ask = async (handle) => {
        const abort = new AbortController();
        const call = ada.command("bob", "ping", 60e3, { signal: abort.signal }).then(
          (reply) => String.fromCharCode(...reply),
          (error) => `${error.kind} ${String.fromCharCode(...error.data)}`.trim(),
        );
        const { sender, command } = await until(bob, "command");
        await handle(command, sender, abort);
        return call;
      };
      const outcomes = [
        await ask((command, sender) => command.reply(`${command.text} from ${sender}`)),
        await ask((command) => command.fail("jammed")),
        await ask((command) => command.decline()),
        await ask(async (command, _, abort) => {
          abort.abort();
          while (!command.isCancelled) await new Promise((wake) => setTimeout(wake, 5));
        }),
        await failure(ada.command("nobody", "", 60e3)),
        await failure(ada.command(null, "", 60e3)),
      ];
      // One that expires in the page's own queue is never handed over.
      await failure(ada.command("bob", "late", 100));
      await new Promise((wake) => setTimeout(wake, 100));
      return [...outcomes, await ask((command) => command.reply(command.text))];
    });
    const expected = ["ping from ada", "failed jammed", "notRun", "unknown", "notRun", "failed"];
    assert.deepEqual(outcomes, [...expected, "ping"]);
  });

  it("carries files with progress and a checksum", async () => {
    for (const size of [0, 4_500_000]) {
      const { states, hashes, name } = await run(async (size) => {
        const bytes = Uint8Array.from({ length: size }, (_, n) => n % 251);
        const id = await ada.sendFile("bob", "scan.bin", new Blob([bytes]));
        await until(bob, "file");
        await bob.acceptFile(id);
        const states = new Set();
        const isDone = ({ transfer }) => states.add(transfer.state) && transfer.state !== "moving";
        const ends = await Promise.all([ada, bob].map((member) => until(member, "file", isDone)));
        const { file } = ends[1].transfer;
        const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.bytes()));
        const own = [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
        const hashes = [own, ...ends.map(({ transfer }) => transfer.sha256)];
        return { states: [...states], hashes, name: file.name };
      }, size);
      const bytes = Uint8Array.from({ length: size }, (_, n) => n % 251);
      assert.deepEqual(hashes, Array(3).fill(createHash("sha256").update(bytes).digest("hex")));
      assert.deepEqual([states, name], [["moving", "done"], "scan.bin"]);
    }
  });

  it("tells the sender of a file that is declined, or has nobody to go to", async () => {
    const reasons = await run(async () => {
      await ada.sendFile("bob", "a", new Blob(["a"]));
      await bob.cancelFile((await until(bob, "file")).transfer.id);
      const declined = await until(ada, "file");
      await ada.sendFile("nobody", "a", new Blob(["a"]));
      return [declined, await until(ada, "file")].map(({ transfer }) => transfer.reason);
    });
    assert.match(reasons.join("|"), /^bob cancelled it\|no member is named "nobody"/);
  });

  it("refuses each mistake by itself, and loses no good value to it", async () => {
    const { kinds, position } = await run(async () => {
      const calls = [
        ada.moveTo([9, 1.5, 31]),
        ada.moveTo([Number.NaN, 0, 0]),
        ada.moveTo([500, 0, 0]),
        ada.moveTo("attic"),
        ada.put("@bob", "lobby"),
        ada.watch(["cafe"]),
        ada.send("somebody", "chat"),
        ada.send("everyone", "\ud800"),
        ada.send("everyone", "chat", new Uint8Array(1 << 20)),
        ada.sendFile("bob", "../passwd", new Blob()),
        join("eve", { link: "/#token=guess" }),
        join("eve", { link: "freshwire://hub/name" }),
        join(""),
      ];
      return {
        kinds: await Promise.all(calls.map(failure)),
        position: ada.object("@ada").position,
      };
    });
    const expected = `no error, badPlace, badPlace, badPlace, badName, badPlace, other, other,
      overQuota, badName, badToken, connect, badName`;
    assert.deepEqual(kinds, expected.split(/,\s+/));
    assert.deepEqual(position, [9, 1.5, 31]);
  });
}
