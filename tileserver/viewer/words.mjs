// How changes, dates and amounts are named and coloured.

export const COLOURS = {
  added: "#3df58f",
  proposed: "#59c7ff",
  removed: "#ff4d6d",
  rejected: "#ff4d6d",
  doubted: "#ff7a59",
  doubtful: "#ff7a59",
  reshaped: "#d39bff",
  confirmed: "#2fd6b5",
};
export const ROAD_COLOUR = "#ffd84d";
export const colourOf = (kind) => COLOURS[kind] ?? "#9aa8b6";

const REASONS = {
  new: "new road",
  unmapped: "first mapped",
  import: "by an import",
  moved: "seen to one side",
  joined: "joined to an import",
  superseded: "by an imported road",
  junction: "at a junction",
  absent: "no longer seen",
  seen: "seen again",
  review: "by a person",
  revert: "by a revert",
};

export const reason = (code) => REASONS[code] ?? code;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const length = (metres) => (metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`);
export const time = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const stepTitle = (step) => step.survey ?? step.action[0].toUpperCase() + step.action.slice(1);
