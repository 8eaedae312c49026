// Usage: speedscope.js CHROMIUM FILE
// Opens the file in speedscope itself, and prints its Sandwich table as JSON: the total, self and name of each row.
import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [executablePath, file] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-swiftshader"] });
const page = await browser.newPage({ viewport: { width: 600, height: 600 } });
await page.route(/^http/, (route) => route.abort());
page.on("dialog", (dialog) => {
  throw new Error(dialog.message());
});
await page.addInitScript((content) => {
  // What speedscope's own launcher has the page load.
  const timer = setInterval(() => {
    if (!window.speedscope) return;
    clearInterval(timer);
    window.speedscope.loadFileFromBase64("profile.json", content);
  }, 10);
}, readFileSync(file, "base64"));
const index = import.meta.resolve("speedscope/dist/release/index.html");
await page.goto(`${index}#localProfilePath=/dev/null&view=sandwich`);
await page.locator("tr:has(td)").first().waitFor();

// The table has only the rows that are in view.
async function readTable() {
  let scroller = document.querySelector("td");
  while (getComputedStyle(scroller).overflowY !== "auto") scroller = scroller.parentElement;
  const rows = new Map();
  for (let top = -1; scroller.scrollTop !== top; scroller.scrollTop += scroller.clientHeight / 2) {
    top = scroller.scrollTop;
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    for (const row of scroller.querySelectorAll("tr")) {
      const cells = [...row.cells].map((cell) => cell.textContent);
      rows.set(cells.join(), cells);
    }
  }
  return [...rows.values()];
}

console.log(JSON.stringify(await page.evaluate(readTable)));
await browser.close();
