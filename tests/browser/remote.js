// Usage: remote.js chromium|firefox PROGRAM
// Lends a browser page to another program. Each line of input is a JSON array: a method of Playwright's page, such as
// "mouse.click", or one of those below, and its arguments. Each answer is a line with the result and what went wrong.
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

const [kind, executablePath] = process.argv.slice(2);
const downloadsPath = await mkdtemp(join(tmpdir(), "perflame-downloads-"));
// The panel of downloads would take the keys.
const firefoxUserPrefs = { "browser.download.alwaysOpenPanel": false };
// Playwright drives a Firefox that it has not patched through WebDriver BiDi, which this channel stands for.
// package.json keeps it below 1.65, which sends a command that Firefox ESR 153 lacks.
const browser = await (kind === "firefox"
  ? firefox.launch({ executablePath, downloadsPath, channel: "moz-firefox", firefoxUserPrefs })
  : chromium.launch({ executablePath, downloadsPath, ignoreDefaultArgs: ["--hide-scrollbars"] }));
const problems = [];
let page;

const ownMethods = {
  async newPage(options) {
    await page?.context().close();
    page = await browser.newPage(options);
    page.on("pageerror", (error) => problems.push(error.stack || error.message));
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => /^(file|blob|data):/.test(request.url()) || problems.push(request.url()));
  },
  // Playwright misses Firefox's download events, so this waits for the whole picture to be in the folder.
  async download(selector) {
    await page.click(selector);
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await setTimeout(5)) {
      const name = (await readdir(downloadsPath)).find((name) => !/\.(part|crdownload)$|^\./.test(name));
      const text = name ? await readFile(join(downloadsPath, name), "utf8") : "";
      if (!text.endsWith("</svg>\n")) continue;
      await rm(join(downloadsPath, name));
      return text;
    }
    throw new Error("no file was saved");
  },
};

async function call(path, ...values) {
  if (path in ownMethods) return ownMethods[path](...values);
  const [method, part] = path.split(".").reverse();
  const result = await (part ? page[part] : page)[method](...values);
  return ["evaluate", "getAttribute"].includes(method) ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await call(...JSON.parse(line)).catch((error) => void problems.push(error.message));
  console.log(JSON.stringify({ result: result ?? null, problems: problems.splice(0) }));
}
await browser.close();
await rm(downloadsPath, { recursive: true, force: true });
