// The style sheet's colours, for the canvases, which CSS cannot reach.

const THEME_QUERIES = [
  "(prefers-color-scheme: dark)",
  "(prefers-contrast: more)",
  "(forced-colors: active)",
].map((query) => matchMedia(query));

const theme = {
  // Sets `ink`, `muted` and the rest to the rgb() that each variable now stands for.
  read() {
    const swatch = byId("swatch");
    for (const name of ["ink", "muted", "line", "card", "accent", "positive", "negative"]) {
      swatch.style.color = `var(--${name})`;
      this[name] = getComputedStyle(swatch).color;
    }
    this.palette = content.palette.map((each) => (each === "#000000" ? this.ink : each));
  },
};

const colourOf = (k) => theme.palette[k % theme.palette.length];
const signColour = (value) => (value < 0 ? theme.negative : theme.positive);

// [red, green, blue] of "#rrggbb" or "rgb(r, g, b)".
const rgbOf = (colour) =>
  colour.startsWith("#")
    ? [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16))
    : colour.match(/\d+/g).slice(0, 3).map(Number);
