// What `writers/report/viewer.py` and its neighbours give to the pages.

/** A place on the scan's grid. Its axes run to the right, the front and the head. */
export type Voxel = number[];

export interface ClientPoint {
  clientX: number;
  clientY: number;
}

export interface Region {
  layer: string;
  values: number[];
  colour: string;
  style: "filled" | "removed" | "line" | "candidate" | "lesion";
  label?: string | null;
}

/** A box of one layer. It holds 0 for a voxel that stays, and otherwise the new label plus 1. */
export interface Patch<Values = Uint8Array> {
  layer: string;
  start: Voxel;
  shape: number[];
  values: Values;
}

export type PackedPatch = Patch<string>;

export interface LesionMark {
  text: string;
  colour: string;
  layer: string;
  first: Voxel;
  last: Voxel;
  diameter: Voxel[];
}

export interface Scene {
  shape: number[];
  spacingMm: number[];
  affine: number[];
  slices: { names: string[]; rising: boolean; total: number | null }[];
  mainAxis: number;
  focus: Voxel;
  white: number;
  regions: Region[];
  patches: PackedPatch[];
  lesions: LesionMark[];
  unscaled?: boolean;
}

export interface ReportScene extends Scene {
  surfaces: PackedMesh[];
  cuts: { region: Region; positionMm: number[] }[];
  maps: (PackedMap | null)[];
  palette: number[];
}

/** An organ, a part of those that divide the liver, or something inside it. */
interface MeshFacts {
  kind: "organ" | "part" | "inside";
  layer: string;
  colour: string;
  value: number;
  label: string | null;
  removed: boolean;
}

export interface PackedMesh extends MeshFacts {
  vertices: string;
  faces: string;
}

export interface Mesh extends MeshFacts {
  vertices: Int16Array;
  faces: Uint16Array;
  normals: Float32Array;
}

/** How a mesh is drawn. */
export interface Look {
  mesh: Mesh;
  colour: string;
  shift: number[];
  text?: string | null;
  hatched?: boolean;
}

export interface Camera {
  axes: number[][];
  scale: number;
  centre: number[];
  density: number;
}

export interface PackedMap {
  shape: number[];
  affine: number[];
  window: number[];
  levels: string;
  zones: string;
}

export interface SeriesImage {
  shape: number[];
  affine: number[];
  white: number;
  sheets: string[];
}

export interface Label {
  text: string;
  colour: string;
  places: number[][];
}

/** The middle and the length of one row of a region. */
export interface Run {
  x: number;
  y: number;
  length: number;
}

type Pane = import("liverflow/writers/report/scripts/pane.js").Pane;

/** What a press on a plane does, in place of moving the cursor. */
export interface Tool {
  readonly busy: boolean;
  press(pane: Pane, voxel: Voxel): void;
  move(voxel: Voxel): void;
  release(): void;
  cancel(): void;
  hover?(place: { pane: Pane; voxel: Voxel } | null): void;
  /** Returns whether it took the key. */
  key(pane: Pane, event: KeyboardEvent): boolean;
  draw(pane: Pane, context: CanvasRenderingContext2D): void;
}
