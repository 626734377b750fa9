// Files that are dropped or picked: ask for their date, send them, and follow their jobs.

import { requireToken } from "./access.mjs";
import { clone, element } from "./dom.mjs";
import { boundsOf, frame } from "./maps.mjs";
import { ServerError, get, send } from "./server.mjs";
import { state, update } from "./state.mjs";
import { percent } from "./words.mjs";

const POLL_MS = 700;
const SENDING_SHARE = 0.2; // of the progress bar

export function startUploads(map) {
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragenter", (event) => (element("drop").hidden = !carriesFiles(event)));
  addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
  element("drop").ondragleave = () => (element("drop").hidden = true);
  addEventListener("drop", (event) => {
    element("drop").hidden = true;
    if (!carriesFiles(event)) return;
    event.preventDefault();
    ask(event.dataTransfer.files);
  });
  for (const button of document.querySelectorAll("[data-adds-imagery]")) button.onclick = () => ask();

  element("upload").onsubmit = async () => {
    const files = [...element("files").files];
    const query = {
      captured: element("captured").value,
      survey: element("survey-name").value,
      mask: element("mask").checked,
    };
    element("upload").close();
    if (!(await requireToken("write"))) return;
    let turn = Promise.resolve(); // files go one at a time, which leaves connections for the map
    for (const file of files) {
      const card = jobCard(file.name);
      const sent = turn.then(() =>
        send("imagery", query, file, (share) => card.show(SENDING_SHARE * share, `Sending, ${percent(share)}`)),
      );
      turn = sent.catch(() => {});
      sent.then(({ job }) => followJob(job, card, map)).catch(card.fail);
    }
  };
}

function ask(files) {
  element("upload").firstElementChild.reset(); // the last file's date must not slip onto this one
  if (files) element("files").files = files;
  element("captured").max = new Date(Date.now() + 864e5).toISOString().slice(0, 10);
  if (!element("upload").open) element("upload").showModal();
  if (files) element("captured").focus();
}

function jobCard(name) {
  const card = element("uploads").appendChild(clone("job", { strong: name, p: "Waiting to be sent" }));
  const [dismiss, bar, words] = ["button", "progress", "p"].map((selector) => card.querySelector(selector));
  dismiss.onclick = () => card.remove();
  function show(share, text) {
    bar.value = share;
    words.textContent = text;
    dismiss.hidden = share < 1;
  }
  function fail(error) {
    if (!(error instanceof ServerError)) throw error;
    card.classList.add("failed");
    show(1, error.message.replace(/^the upload: /, "Failed: "));
  }
  return { show, fail };
}

async function followJob(id, card, map) {
  let job;
  while (!["done", "failed"].includes(job?.status)) {
    await new Promise((resolve) => setTimeout(resolve, job ? POLL_MS : 0));
    job = await get(`jobs/${id}`).catch(() => job ?? { status: "queued", progress: 0 }); // the job outlives a restart
    const delay = job.notes?.find((note) => note.startsWith("Will try again"));
    const text = job.status === "queued" ? "Waiting for a worker" : `Finding roads, ${percent(job.progress)}`;
    card.show(SENDING_SHARE + (1 - SENDING_SHARE) * job.progress, delay ?? text);
  }
  update({ imageryVersion: state.imageryVersion + 1 }); // imagery that changes no road makes no event
  if (job.status === "failed") throw new ServerError(job.reason);

  const changesets = await Promise.all(job.changesets.map((changeset) => get(`changesets/${changeset}`)));
  const count = changesets.flatMap(({ summary }) => Object.values(summary)).reduce((sum, kind) => sum + kind.count, 0);
  const notes = job.notes.map((note) => note.replace(/^the upload: /, "It was "));
  card.show(1, [`Done: ${count || "no"} change${count === 1 ? "" : "s"}.`, ...notes].join(" "));
  // Show the result, unless the user is busy with something else.
  if (!count || state.change !== null || state.road !== null) return;
  update({ at: null, survey: null });
  const bounds = boundsOf(changesets.flatMap(({ bbox }) => [bbox.slice(0, 2), bbox.slice(2)]));
  if (!map.getBounds().contains(bounds.getCenter())) frame(map, bounds);
}
