// The picture, on Cytoscape.js, which draws names on a canvas and never reads them as markup.

const FONT = "Helvetica, Arial, sans-serif";
const LABEL_PIXELS = 12;
const MOST_LABELS = 70;
const MARGIN = 55;
const MOST_STRETCH = 1.5; // Of one axis against the other, to use the room.
const SLIDE = { width: 2560, height: 1440, margin: 60, title: 150, key: 620 };

/**
 * Draws a scene: {title, dots, lines, key, largest}.
 *
 * A dot is {id, x, y, size, colour, shape, label, short, about, href}, with its place and size in units of
 * the layout, of which one takes at most `largest` pixels in a size. A line is {source, target,
 * width, colour, dashed, about, href}. An entry of the key is [glyph, colour, meaning].
 */
class Picture {
  constructor(container, key) {
    // Zooming spreads the dots more than it swells them, and makes room for more names.
    const swollen = (name) => (part) => part.data(name) / Math.sqrt(part.cy().zoom());
    const steady = (pixels) => (part) => pixels / part.cy().zoom();
    const dot = {
      width: swollen("size"),
      height: swollen("size"),
      shape: "data(shape)",
      "background-color": "data(colour)",
      "font-family": FONT,
      "font-size": steady(LABEL_PIXELS),
      "text-outline-color": "white",
      "text-outline-width": steady(2),
      color: "#1c2733",
    };
    const line = { width: swollen("width"), "line-color": "data(colour)", "curve-style": "straight" };
    const style = Object.entries({
      node: dot,
      edge: line,
      "node[?shown]": { label: "data(shown)", "z-index": 1 },
      "edge[?dashed]": { "line-style": "dashed", opacity: 0.4 },
    }).map(([selector, style]) => ({ selector, style }));
    const fixed = { autoungrabify: true, autounselectify: true, boxSelectionEnabled: false };
    Object.assign(this, { container, key, cy: cytoscape({ container, style, minZoom: 0.5, maxZoom: 30, ...fixed }) });

    const point = ({ about = "", href }) => {
      container.title = about;
      container.style.cursor = href ? "pointer" : "";
    };
    this.cy.on("mouseover", "*", ({ target }) => point(target.data()));
    this.cy.on("mouseout", "*", () => point({}));
    this.cy.on("tap", "[href]", ({ target }) => (location.hash = target.data("href")));
    this.cy.on("zoom dragpan", () => this.label());
    new ResizeObserver(() => this.scene && this.draw(this.scene)).observe(container);
    const scrollsThePage = (event) => event.ctrlKey || event.metaKey || event.stopPropagation();
    container.parentNode.addEventListener("wheel", scrollsThePage, { capture: true, passive: true });
  }

  draw(scene) {
    this.scene = scene;
    this.cy.resize();
    const axes = Object.entries({ x: this.cy.width(), y: this.cy.height() }).map(([axis, pixels]) => {
      const values = scene.dots.map((dot) => dot[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return { axis, pixels, middle: (low + high) / 2, scale: (pixels - 2 * MARGIN) / (high - low) };
    });
    const scale = Math.min(...axes.map((axis) => axis.scale), 4 * scene.largest);
    const place = (dot, { axis, pixels, middle, scale: own }) =>
      pixels / 2 + (dot[axis] - middle) * Math.min(own, scale * MOST_STRETCH);
    const dots = scene.dots.map((dot) => ({
      data: { shape: "ellipse", ...dot, size: Math.max(5, dot.size * Math.min(scale, scene.largest)) },
      position: { x: place(dot, axes[0]), y: place(dot, axes[1]) },
    }));
    this.cy.elements().remove();
    this.cy.add({ nodes: dots, edges: scene.lines.map((line) => ({ data: { ...line } })) });
    const entry = ([glyph, color, meaning]) =>
      element("li", {}, element("b", { style: `color: ${color}` }, glyph), meaning);
    this.key.replaceChildren(...scene.key.map(entry));
    this.fit();
  }

  fit() {
    this.cy.viewport({ zoom: 1, pan: { x: 0, y: 0 } });
    this.label();
  }

  zoom(factor) {
    const renderedPosition = { x: this.cy.width() / 2, y: this.cy.height() / 2 };
    this.cy.zoom({ level: this.cy.zoom() * factor, renderedPosition });
  }

  /** Name the dots in view, largest first. A name that would cover another is `short`, or left out. */
  label() {
    const ruler = Object.assign(element("canvas").getContext("2d"), { font: `${LABEL_PIXELS}px ${FONT}` });
    const named = [];
    for (const dot of this.cy.nodes().sort((a, b) => b.data("size") - a.data("size"))) {
      const { x, y } = dot.renderedPosition();
      const top = y - (dot.data("size") * Math.sqrt(this.cy.zoom())) / 2;
      const fits = ({ half }) => {
        const inView = x > half && x < this.cy.width() - half && top > LABEL_PIXELS && y < this.cy.height();
        const covers = (other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.top - top) < 15;
        return inView && named.length < MOST_LABELS && !named.some(covers);
      };
      const names = [dot.data("label"), dot.data("short")].filter(Boolean);
      const name = names.map((text) => ({ text, x, top, half: ruler.measureText(text).width / 2 + 3 })).find(fits);
      if (name) named.push(name);
      dot.data("shown", name?.text ?? "");
    }
    this.cy.style().update();
  }

  /** What is in view as a 16:9 image, with its title and key. */
  async slide() {
    const { width, height, margin, title, key } = SLIDE;
    const room = { maxWidth: width - key - 2 * margin, maxHeight: height - title - margin };
    const drawing = await createImageBitmap(await this.cy.png({ output: "blob-promise", ...room }));
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    const write = (text, fillStyle, font, ...place) =>
      Object.assign(pen, { fillStyle, font: `${font} ${FONT}` }).fillText(text, ...place);
    Object.assign(pen, { fillStyle: "white" }).fillRect(0, 0, width, height);
    pen.drawImage(drawing, margin + (room.maxWidth - drawing.width) / 2, title + (room.maxHeight - drawing.height) / 2);
    write(this.scene.title, "#1c2733", "bold 56px", margin, margin + 50, width - 2 * margin);
    this.scene.key.forEach(([glyph, colour, meaning], row) => {
      const y = height / 2 + 60 * (row + 1 - this.scene.key.length / 2);
      write(glyph, colour, "40px", width - key - margin, y, 50);
      write(meaning, "#1c2733", "34px", width - key + 5, y, key - margin);
    });
    return pen.canvas.convertToBlob();
  }
}
