"use strict";

// The map is a picture for the pointer. The list beside it has the same entries for the keyboard and for screen
// readers, including those too small to draw. Only what is on view is ever in the document, whatever the tree's size.

const PAGE = 60;
const MAX_DEPTH = 3;
const HEADER = 19;
const HUES = [215, 165, 262, 95, 330, 192, 20];

// The same rounding as units.Bytes.
function bytes(count) {
  if (count < 1000) return `${count} B`;
  let value = count / 1000;
  let unit = 0;
  for (; value >= 999.95 && unit < 3; unit++) value /= 1000;
  return `${value.toFixed(1)} ${"kMGT"[unit]}B`;
}

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

class Folder {
  #entries;

  constructor([name, visible, hidden, children = []], parent, isRest = false) {
    Object.assign(this, { name, visible, hidden, children, parent, isRest, stored: visible + hidden });
  }

  get opens() {
    return this.children.length > 0;
  }

  get path() {
    if (!this.parent) return this.name;
    return this.isRest ? this.parent.path : `${this.parent.path.replace(/\/$/, "")}/${this.name}`;
  }

  get sizes() {
    return `stored ${bytes(this.stored)}, visible ${bytes(this.visible)}, hidden ${bytes(this.hidden)}`;
  }

  // The largest children, and one more entry for whatever they leave of this folder's bytes.
  get entries() {
    if (this.#entries) return this.#entries;
    const entries = this.children.slice(0, PAGE).map((child) => new Folder(child, this));
    const left = (key) => Math.max(0, entries.reduce((rest, entry) => rest - entry[key], this[key]));
    const others = this.children.slice(PAGE);
    if (others.length > 0 || left("stored") > 0) {
      const name = others.length > 0 ? `(${others.length.toLocaleString("en")} more)` : "(smaller files)";
      entries.push(new Folder([name, left("visible"), left("hidden"), others], this, true));
    }
    return (this.#entries = entries);
  }
}

// Lays entries out in strips along the shorter side, each as long as that keeps its tiles closer to squares.
function squarify(entries, { x, y, width, height }) {
  const queue = entries.filter((entry) => entry.stored > 0).sort((a, b) => b.stored - a.stored);
  const scale = (width * height) / queue.reduce((sum, entry) => sum + entry.stored, 0);
  const placed = [];
  while (queue.length > 0) {
    const side = Math.min(width, height);
    const strip = [];
    let area = 0;
    let best = Infinity;
    while (queue.length > 0) {
      const next = queue[0].stored * scale;
      const largest = (strip[0] ?? queue[0]).stored * scale;
      const square = ((area + next) / side) ** 2;
      const ratio = Math.max(largest / square, square / next);
      if (ratio > best) break;
      best = ratio;
      area += next;
      strip.push(queue.shift());
    }
    const thickness = area / side;
    const upright = width >= height;
    let offset = 0;
    for (const entry of strip) {
      const length = (entry.stored * scale) / thickness;
      placed.push([entry, upright ? { x, y: y + offset, width: thickness, height: length } : { x: x + offset, y, width: length, height: thickness }]);
      offset += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return placed;
}

class Treemap {
  constructor(card) {
    this.trail = card.querySelector(".trail");
    this.map = card.querySelector(".map");
    this.list = card.querySelector(".entries");
    this.tiles = new Map();
    this.show(new Folder(JSON.parse(card.querySelector("script").textContent)));
    this.list.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.map);
  }

  // An image with no larger folder is its own only entry.
  get entries() {
    return this.folder.opens ? this.folder.entries : [this.folder];
  }

  show(folder) {
    this.folder = folder;
    const trail = [];
    for (let above = folder; above; above = above.parent) trail.unshift(above);
    const crumbs = trail.map((above, i) => {
      const crumb = element("button", "", above.name);
      crumb.addEventListener("click", () => this.open(above, trail[i + 1]));
      return crumb;
    });
    crumbs.at(-1).setAttribute("aria-current", "location");
    this.trail.replaceChildren(...crumbs, element("span", "", folder.sizes));
    this.list.replaceChildren(...this.entries.map((entry, i) => this.row(entry, i)));
    this.list.scrollTop = 0;
  }

  // Going back puts the focus on the entry that was left.
  open(folder, from, preventScroll = false) {
    this.show(folder);
    this.draw();
    this.list.children[Math.max(0, this.entries.indexOf(from))].focus({ preventScroll });
  }

  row(entry, index) {
    const row = element("button", entry.isRest ? "entry rest" : "entry", element("code", "", entry.name));
    if (entry.hidden > 0) row.append(element("span", "waste", `${bytes(entry.hidden)} hidden`));
    row.append(element("span", "", bytes(entry.stored)));
    row.title = `${entry.path}\n${entry.sizes}`;
    row.style.setProperty("--hue", HUES[index % HUES.length]);
    // The list is one stop for the Tab key.
    row.tabIndex = index === 0 ? 0 : -1;
    if (entry.opens) row.addEventListener("click", () => this.open(entry));
    else row.setAttribute("aria-disabled", "true");
    row.addEventListener("focus", () => {
      for (const other of this.list.children) other.tabIndex = other === row ? 0 : -1;
    });
    for (const type of ["focus", "pointerenter"]) row.addEventListener(type, () => this.choose(entry));
    for (const type of ["blur", "pointerleave"]) row.addEventListener(type, () => this.choose());
    return row;
  }

  choose(chosen) {
    for (const [entry, tile] of this.tiles) tile.classList.toggle("chosen", entry === chosen);
  }

  press(event) {
    const row = event.target;
    const back = () => this.folder.parent && this.open(this.folder.parent, this.folder);
    const action = {
      ArrowDown: () => row.nextElementSibling?.focus(),
      ArrowUp: () => row.previousElementSibling?.focus(),
      Home: () => this.list.firstElementChild.focus(),
      End: () => this.list.lastElementChild.focus(),
      ArrowRight: () => row.click(),
      ArrowLeft: back,
      Backspace: back,
      Escape: back,
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  draw() {
    const whole = { x: 0, y: 0, width: this.map.clientWidth, height: this.map.clientHeight };
    this.tiles.clear();
    for (const [entry, box] of whole.width > 0 ? squarify(this.entries, whole) : []) {
      const tile = this.tile(entry, box, 0);
      tile.style.setProperty("--hue", HUES[this.entries.indexOf(entry) % HUES.length]);
      this.tiles.set(entry, tile);
    }
    this.map.replaceChildren(...this.tiles.values());
  }

  tile(entry, { x, y, width, height }, depth) {
    const tile = element("div", entry.isRest ? "tile rest" : "tile");
    Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    tile.style.setProperty("--depth", depth);
    tile.title = `${entry.path}${entry.isRest ? ` ${entry.name}` : ""}\n${entry.sizes}`;
    if (entry.opens && !entry.isRest && depth < MAX_DEPTH && width > 70 && height > 3 * HEADER) {
      for (const [child, box] of squarify(entry.entries, { x: 2, y: HEADER, width: width - 6, height: height - HEADER - 4 })) {
        if (box.width >= 3 && box.height >= 3) tile.append(this.tile(child, box, depth + 1));
      }
    } else if (entry.hidden > 0) {
      const shade = element("i", "");
      shade.style.width = `${(100 * entry.hidden) / entry.stored}%`;
      tile.append(shade);
    }
    if (width > 36 && height > HEADER) {
      const label = element("p", "", element(depth === 0 ? "b" : "bdi", "", entry.name));
      if (width > 70 + 6.5 * entry.name.length) label.append(element("span", "", bytes(entry.stored)));
      tile.append(label);
    }
    if (entry.opens) {
      tile.classList.add("opens");
      tile.addEventListener("click", (event) => {
        event.stopPropagation();
        this.open(entry, undefined, true);
      });
    }
    return tile;
  }
}

for (const card of document.querySelectorAll(".treemap")) new Treemap(card);
