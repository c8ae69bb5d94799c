// The controls. The address holds the selection, so that Back, reload and a shared link all restore it.

const fields = [...document.forms[0].elements].filter((field) => field.name);
const installers = [...byId("card").content.querySelectorAll("[role=tab]")].map((tab) => tab.textContent);
// What an old link asked for, and the page no longer offers.
let dropped = new Map();

function note(name, text, isProblem = false) {
  byId(`${name}-note`).textContent = text;
  byId(`${name}-note`).classList.toggle("problem", isProblem);
}

function noteGpu(gpu) {
  if (gpu?.isUnknown) {
    const remedy = gpu.code === "amd" ? "target, such as gfx1100" : "compute capability, such as 8.6";
    note("gpu", `Not a known GPU. Pick one from the list, or give its ${remedy}.`, true);
  } else if (gpu?.platform) {
    note("gpu", `It comes with an Arm processor, not x86, so the system is taken as ${form.platforms[gpu.platform]}.`);
  } else {
    note("gpu", gpu ? `Taken as ${gpu.knownAs ?? gpu.name} (${gpu.code}).` : "");
  }
}

function noteDriver(text, driver) {
  if (!driver) note("driver", text.trim() && "Ignored until it looks like 531.14 or 12.1.", true);
  else if (driver.isAncient) note("driver", `A driver that shows CUDA Version ${driver.ceiling} is older than CUDA 11.`);
  else if (driver.ceiling) note("driver", `CUDA Version ${driver.ceiling} means driver ${driver.version} or later.`);
  else note("driver", driver.isFromWindows ? `That is driver ${driver.version}.` : "");
}

function update() {
  const typed = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  const gpu = readGpu(form, typed.gpu);
  const platform = gpu?.platform ?? typed.platform;
  const driver = readDriver(form, typed.driver, platform);
  for (const { name } of fields) {
    note(name, dropped.has(name) ? `The link asked for ${dropped.get(name)}, which is not offered here.` : "", true);
  }
  noteGpu(gpu);
  noteDriver(typed.driver, driver);
  const step = driver ? (lastAtOrBelow(form.driverSteps, driver.version) ?? form.driverSteps[0]) : "";
  showAnswer({ ...typed, platform, gpu: gpu?.code ?? "", gpuName: gpu?.name, driver: step });
}

function save() {
  const chosen = fields.filter((field) => field.value).map((field) => [field.name, field.value]);
  const selection = new URLSearchParams(chosen);
  // Always, or a shared link would take the system of whoever opens it.
  selection.set("platform", byId("platform").value || "any");
  if (chosenInstaller) selection.set("installer", chosenInstaller);
  const address = new URL(location);
  address.hash = selection;
  history.replaceState(null, "", address);
}

function visitorsPlatform() {
  const [name] = navigator.userAgent.match(/Windows|Linux(?= x86_64)/) ?? [""];
  return form.servedPlatforms.find((platform) => platform === name.toLowerCase()) ?? "any";
}

function restore() {
  const selection = new URLSearchParams(location.hash.slice(1));
  if (!selection.has("platform")) selection.set("platform", visitorsPlatform());
  dropped = new Map();
  for (const field of fields) {
    const wanted = (selection.get(field.name) ?? "").slice(0, 80).replace(/^any$/, "");
    field.value = wanted;
    if (field.selectedIndex < 0) {
      field.value = "";
      dropped.set(field.name, wanted);
    }
  }
  byId("installed").open ||= Boolean(byId("cuda").value || byId("cudnn").value);
  chosenInstaller = installers.find((name) => name === selection.get("installer")) ?? "";
  update();
}

function changed() {
  dropped.clear();
  update();
  save();
}

// What nvidia-smi prints

function takeSmi() {
  const text = byId("smi").value;
  const { gpu, driver, platform, isCutShort } = readSmi(form, text);
  if (!gpu && !driver) {
    note("smi", text.trim() && "This names no GPU and no driver. Paste all that nvidia-smi prints.", true);
    return;
  }
  for (const [name, value] of Object.entries({ gpu, driver, platform })) {
    if (value) byId(name).value = value;
  }
  const found = [gpu, driver, form.platforms[platform]].filter(Boolean).join(", ");
  const rest = isCutShort ? "The GPU's name is cut short: paste what nvidia-smi -L prints." : "No installed CUDA is assumed.";
  note("smi", `Read: ${found}. ${rest}`, isCutShort);
  for (const name of ["cuda", "cudnn"]) byId(name).value = "";
}

// The list of GPUs

function showGpus(gpus) {
  const options = gpus.map((gpu, number) => Object.assign(element("li", gpu.name), { id: `gpu-${number}` }));
  for (const option of options) option.setAttribute("role", "option");
  byId("gpus").replaceChildren(...options);
  byId("gpus").hidden = !options.length;
  byId("gpu").setAttribute("aria-expanded", options.length > 0);
  byId("gpu").removeAttribute("aria-activedescendant");
}

const offerGpus = () => showGpus(searchGpus(form, byId("gpu").value));

function pickGpu(option) {
  if (option) byId("gpu").value = option.textContent;
  showGpus([]);
  changed();
}

function moveInGpus(step) {
  if (byId("gpus").hidden) offerGpus();
  const options = [...byId("gpus").children];
  const current = options.findIndex((option) => option.id === byId("gpu").getAttribute("aria-activedescendant"));
  const next = options[Math.max(0, Math.min(current + step, options.length - 1))];
  if (!next) return;
  for (const option of options) option.setAttribute("aria-selected", option === next);
  byId("gpu").setAttribute("aria-activedescendant", next.id);
  next.scrollIntoView({ block: "nearest" });
}

byId("gpu").addEventListener("keydown", (event) => {
  const list = byId("gpus");
  const only = list.children.length === 1 ? list.firstChild : null;
  if (event.key === "ArrowDown") moveInGpus(1);
  else if (event.key === "ArrowUp") moveInGpus(-1);
  else if (event.key === "Enter") pickGpu(list.querySelector("[aria-selected=true]") ?? only);
  else if (event.key === "Escape") showGpus([]);
  else return;
  event.preventDefault();
});
byId("gpu").addEventListener("input", offerGpus);
byId("gpu").addEventListener("click", offerGpus);
byId("gpu").addEventListener("blur", () => showGpus([]));
// The field keeps the focus, or the list would close before the click.
byId("gpus").addEventListener("mousedown", (event) => event.preventDefault());
byId("gpus").addEventListener("click", (event) => pickGpu(event.target.closest("li")));

// The tabs and the Copy button of every card

function pickInstaller(tab) {
  chosenInstaller = tab.textContent;
  for (const install of document.querySelectorAll(".install:not([hidden])")) showCommand(install.closest("article"));
  tab.focus();
  save();
}

const main = document.querySelector("main");
main.addEventListener("click", ({ target }) => {
  if (target.matches("[role=tab]")) pickInstaller(target);
  if (target.matches(".copy")) copy(target);
});
main.addEventListener("keydown", ({ target, key }) => {
  const neighbour = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
  if (target.matches("[role=tab]") && neighbour) pickInstaller(neighbour);
});

byId("smi").addEventListener("input", takeSmi);
// A second paste is another machine's, or the whole name, and not more of the first.
byId("smi").addEventListener("paste", () => byId("smi").select());
document.forms[0].addEventListener("input", changed);
document.forms[0].addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", restore);
addEventListener("pageshow", restore);

restore();
main.hidden = false;
byId("files").open = false;
document.body.classList.add("scripted");
