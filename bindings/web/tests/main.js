import { after, describe } from "node:test";
import { moduleTests } from "./module.js";
import { pageTests } from "./page.js";
import { recoveryTests } from "./recovery.js";
import { launch, PATIENCE_MS } from "./rig.js";

const browser = await launch();
const options = { timeout: 3 * PATIENCE_MS };
describe("in Chromium", () => {
  describe("the module", options, () => moduleTests(browser));
  describe("a tab in trouble", options, () => recoveryTests(browser));
  describe("the page", options, () => pageTests(browser));
  after(() => browser.close());
});
