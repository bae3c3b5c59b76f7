// What `app/routes.py` answers.

import type { Operation } from "liverflow/review/scripts/types.js";

export interface Progress {
  words: string;
  done?: number;
  total?: number;
}

export interface Status {
  isBusy: boolean;
  isCancelled: boolean;
  progress: { phase: string; done: number; total: number } | null;
  failure: string | null;
  leftOut: string[];
  /** It changes whenever the queue may have. */
  version: string;
}

export interface Series {
  id: string;
  title: string;
  refusal: string | null;
}

export interface Options {
  structures: string[];
  allSeries: Series[];
  series: string | null;
  operations: Pick<Operation, "removes" | "title">[];
  resect: number[] | null;
  heightCm: number | null;
  weightKg: number | null;
}

/** `name` is its path within the drop. */
export interface DroppedFile {
  name: string;
  file: File;
}

declare module "liverflow/review/scripts/types.js" {
  interface Answers extends Record<"run" | "cancel" | "quit" | "cancel_drop" | "choose" | "remove", null> {
    status: Status;
    begin_drop: string;
    finish_drop: string;
    demo: string;
    options: Options;
    downloads: Record<"formats" | "tables", Record<string, string>>;
  }
}
