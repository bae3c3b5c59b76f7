// What `review/routes.py` and `review/display.py` answer.

import type {
  LesionMark,
  PackedMesh,
  PackedPatch,
  Patch,
  Region,
  Scene,
  SeriesImage,
  Voxel,
} from "liverflow/writers/report/scripts/types.js";

export type Verdict = "accepted" | "rejected" | "skipped";
export type Standing = "candidate" | "confirmed" | "dismissed";

export interface Note {
  author: string;
  note: string | null;
}

/** A row of the queue. It has no `id` while it has no result. */
export interface Entry {
  key: string;
  stamp: unknown;
  notes: Note[];
  id: string | null;
  name: string;
  details: string;
  status: string;
  volumeMl: number | null;
  intervalMl: number[] | null;
  cause: string | null;
  words: string;
  verdict: Verdict | null;
  unsaved: boolean;
  /** The page's own: a note that the server did not take. */
  unsentNote?: string;
}

export interface Revision extends Note {
  number: number;
  time: string;
  summary: string;
  canBringBack: boolean;
}

export interface Lesion {
  number: number;
  standing: Standing;
  ml: number;
  diameterMm: number;
  positionMm: number[];
  follows: string[] | null;
}

export interface EarlierVisit {
  visit: string;
  lesions: { number: number; uid: string; words: string }[];
  matches: Record<number, string[]>;
}

export interface Operation {
  title: string;
  removes: number[];
  remnantMl: number;
  remnantPercent: number;
}

export interface StructureVolume {
  title: string;
  colour: string;
  layer: string;
  ml: number;
  percent?: number;
}

export interface State {
  entry: Entry;
  revision: string;
  lesions: { list: Lesion[]; checked: boolean; licence: string | null } | null;
  marks: LesionMark[];
  regions: Region[];
  targets: Record<string, string>;
  canUndo: boolean;
  canRedo: boolean;
  canRestore: boolean;
  isEstimate: boolean;
  rebased: boolean;
  tableWarning: string | null;
  /** HTML, which the server has escaped. */
  findings: string;
  resect: number[];
  review: { verdict: Verdict; reviewer: string; time: string } | null;
  revisions: Revision[];
  volumes: StructureVolume[];
  operations: Operation[];
}

/** One showing of an entry. Answers that arrive after the reviewer has left it find another in its place. */
export interface Opened {
  entry: Entry;
  state: State | null;
  shownAt: number;
  editsUnderWay: number;
  /** What takes back the preview that is on screen. */
  previewBack: Patch[];
  previewWaits: boolean;
  earlier: EarlierVisit | null;
}

export interface Stroke {
  tool: string;
  target: string;
  lesion: number | null;
  adds: boolean;
  points: Voxel[];
  axis: number;
  radiusMm: number;
  slices: number;
  more: number;
}

export interface Preview {
  patches: PackedPatch[];
  lesion: Lesion | null;
  moreRange: [number, number];
  movesWholeOutline: boolean;
  boundary: string | null;
  operations: Operation[] | null;
  liverMl: number | null;
}

interface Stored {
  scene: Scene & { series: { id: string; title: string }[] };
  state: State;
}

interface Edited {
  patches: PackedPatch[];
  state: State;
  selected?: number | null;
}

export type EditPath = "edit" | "step" | "lesion";
export type StorePath = "save" | "verdict" | "restore";

/** By path. The app adds its own. */
export interface Answers extends Record<EditPath, Edited>, Record<StorePath | "open", Stored> {
  queue: Entry[];
  greys: Uint8Array;
  series: SeriesImage;
  surfaces: PackedMesh[];
  prepare: null;
  preview: Preview;
  earlier: EarlierVisit | null;
  note: { entry: Entry };
}
