// The page's state in its address, after the #, so that a reload, Back or a link brings it back.
// Anyone can write an address, so all that is read from one is checked.
// A set-up is {problem, settings, points, edits}, as a Run takes it.

// Browsers refuse to change an address more than 100 times in 30 seconds.
const WRITES = { burst: 36, milliseconds: 500 };

const queryOf = (entries) =>
  `${new URLSearchParams(entries)}`.replaceAll("%2C", ",").replaceAll("%3D", "=");

// A set-up as [name, text] entries. Settings at their defaults and inputs at their means are left out.
function entriesOf({ problem, settings, points, edits }) {
  const changed = Object.entries(settings).filter(
    ([name, value]) => !isSame(value, problem.settings[name]),
  );
  const inputsOf = (x) => x.map((value, i) => (value === problem.means[i] ? "" : value));
  return [
    ["data", problem.key],
    ...(problem.hasUnplotted ? [["plot", `${problem.plotted}`]] : []),
    ...changed.map(([name, value]) => [name, `${value}` || "0"]),
    ...points.map(({ x, y }) => ["point", `${[...inputsOf(x), y]}`]),
    ...edits.map(({ done, index, value }) => ["edit", `${[done, index, value]}`]),
  ];
}

class AddressError extends Error {}

function check(holds, name) {
  if (!holds) throw new AddressError(name);
}

const isIndex = (value, count) => Number.isInteger(value) && 0 <= value && value < count;

// The inverse of `entriesOf`. The set-up has its problem's `plotted` too.
function setUpIn(query) {
  const given = new URLSearchParams(query);
  check(Object.hasOwn(PROBLEMS, given.get("data")), "data");
  const problem = PROBLEMS[given.get("data")];
  const settings = { ...problem.settings };
  for (const name of Object.keys(settings).filter((name) => given.has(name))) {
    const parse = name === "hidden" ? widthsIn : name in NUMBER_FIELDS ? Number : String;
    settings[name] = parse(given.get(name));
  }
  check(Object.hasOwn(ACTIVATIONS, settings.activation), "activation");
  check(Object.hasOwn(SOLVERS, settings.solver), "solver");
  check(pairingOf({ problem, settings }), "loss");
  const [faulty] = faultIn(problem, settings) ?? [];
  check(!faulty, faulty);

  const points = given.getAll("point").map((text) => {
    const numbers = text.split(",").map((part, i) => (part ? Number(part) : problem.means[i]));
    const [x, y] = [numbers.slice(0, -1), numbers.at(-1)];
    check(x.length === problem.features.length && numbers.every(Number.isFinite), "point");
    check(!problem.classes.length || isIndex(y, problem.classes.length), "point");
    return { x, y };
  });
  check(points.length <= limits.points.most, "point");
  const edits = given.getAll("edit").map((text) => {
    const [done, index, value] = text.split(",").map(Number);
    const weights = weightCount(problem, settings);
    check(isIndex(done, Infinity) && isIndex(index, weights) && Number.isFinite(value), "edit");
    return { done, index, value };
  });
  const plotted = given.get("plot")?.split(",").map(Number) ?? problem.plotted;
  const inputs = new Set(plotted.filter((feature) => isIndex(feature, problem.features.length)));
  check(inputs.size === plotted.length && plotted.length === problem.plotted.length, "plot");
  return { problem, settings, points, edits, plotted };
}

// The state that the page was written to start in, as `session.restore` takes it.
const START = {
  setUp: {
    ...content.start,
    problem: PROBLEMS[content.start.problem],
    edits: [],
    plotted: [...PROBLEMS[content.start.problem].plotted],
  },
  pinned: null,
  kept: [],
  done: content.start.update - 1,
  place: { position: 0, example: 0, asMatrix: false },
};

// The state in an address's parameters.
function stateIn(given) {
  function count(name) {
    const value = Number(given.get(name));
    check(isIndex(value, Infinity), name);
    return value;
  }
  return {
    setUp: setUpIn(given),
    pinned: given.has("pinned") ? setUpIn(given.get("pinned")) : null,
    kept: given.getAll("kept").map(setUpIn),
    done: given.get("after") === "end" ? Infinity : count("after"),
    place: { position: count("frame"), example: count("example"), asMatrix: given.has("matrix") },
  };
}

const address = {
  written: null, // the last {query, identity}
  busyUntil: 0,
  timer: null,

  // The state's `query`, and its `identity`: what a new entry in the history is made for.
  current() {
    const { run, pinned, kept, done, isPlaying } = session;
    const setUps = [
      ...entriesOf(run),
      ...(pinned ? [["pinned", queryOf(entriesOf(pinned))]] : []),
      ...[...kept.values()].map((each) => ["kept", queryOf(entriesOf(each))]),
    ];
    const view = Object.entries({
      after: isPlaying || (done && done >= run.total) ? "end" : done,
      frame: Math.max(0, stepper.position),
      example: stepper.example,
      matrix: Number(stepper.asMatrix),
      page: content.checksum,
    });
    return {
      query: queryOf([...setUps, ...view.filter(([, value]) => value)]),
      // Dragging a weight's slider makes one entry, not one for each value.
      identity: queryOf(setUps).replace(/(&edit=\d+,\d+),[^&]*/g, "$1"),
    };
  },

  save() {
    clearTimeout(this.timer);
    const [state, now] = [this.current(), performance.now()];
    if (!this.written || state.query === this.written.query) return;
    if (this.busyUntil - now > WRITES.burst * WRITES.milliseconds) {
      this.timer = setTimeout(() => this.save(), WRITES.milliseconds);
      return;
    }
    this.busyUntil = Math.max(this.busyUntil, now) + WRITES.milliseconds;
    const write = state.identity === this.written.identity ? "replaceState" : "pushState";
    history[write](null, "", Object.assign(new URL(location), { hash: state.query }));
    this.written = state;
  },

  load() {
    const given = new URLSearchParams(location.hash.slice(1));
    const isForeign = given.has("page") && given.get("page") !== content.checksum;
    let [state, fault] = [START, isForeign ? "It was made for another page." : ""];
    try {
      if (given.has("data") && !isForeign) state = stateIn(given);
    } catch (error) {
      if (!(error instanceof AddressError)) throw error;
      fault = `Its “${error.message}” does not suit this page.`;
    }
    given.delete("page");
    Object.assign(byId("use-address"), { hidden: !isForeign, hash: queryOf(given) });
    byId("address-fault").textContent = fault;
    byId("unused-address").hidden = !fault;
    this.written = null;
    session.restore(state);
    this.written = this.current();
  },
};

on(window, "popstate", () => address.load());
on(byId("copy-link"), "click", ({ target }) => copy(target, location.href, "Copy the address"));

// These links scroll without the #, which holds the state.
for (const link of document.querySelectorAll("nav a[href='#step'], nav a[href='#repeat']")) {
  on(link, "click", (event) => {
    event.preventDefault();
    if (link.hash === "#step") session.pause();
    const section = document.querySelector(link.hash);
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}
