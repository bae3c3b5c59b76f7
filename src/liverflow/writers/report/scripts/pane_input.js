// What the pointer, the wheel and the keys do in a plane.

/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
import {
  ARROWS,
  isBrowserShortcut,
  onPinch,
  wheelTravel,
  wheelZoom,
  ZOOM_KEYS,
} from "liverflow/writers/report/scripts/gestures.js";

const [MIDDLE_BUTTON, RIGHT_BUTTON] = [1, 2];
const TRAVEL_A_SLICE = 30; // a touchpad sends many small steps, a wheel one large step a notch
const PIXELS_A_WINDOW = 500;

/** @typedef {"window" | "pan" | "tool" | "cursor"} DragKind */

export class PaneInput {
  /** @type {{ kind: DragKind, last: PointerEvent } | null} */
  drag = null;
  travel = 0;

  /** @param {Pane} pane */
  constructor(pane) {
    this.pane = pane;
    this.viewer = pane.viewer;
  }

  listen() {
    const { pane, viewer } = this;
    const { canvas } = pane;
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = () => this.cancel();
    canvas.onpointerleave = () => viewer.tool?.hover?.(null);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onkeydown = (event) => this.key(event);
    canvas.onfocus = () => viewer.redraw();
    canvas.onblur = () => viewer.redraw();
    onPinch(
      canvas,
      () => this.cancel(),
      (middle, moved, spread) => {
        if (!viewer.hasScan) return;
        pane.pan(moved);
        pane.zoomAbout(pane.voxelUnder(middle), spread);
      },
    );
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const { pane } = this;
    if (!this.viewer.hasScan) return;
    event.preventDefault();
    if (event.ctrlKey) {
      pane.zoomAbout(pane.voxelUnder(event), wheelZoom(event));
      return;
    }
    this.travel += wheelTravel(event);
    if (Math.abs(this.travel) < TRAVEL_A_SLICE) return;
    pane.go(pane.slice - Math.sign(this.travel));
    this.travel = 0;
  }

  /**
   * @param {PointerEvent} event
   * @returns {DragKind}
   */
  kindOf(event) {
    if (event.button === RIGHT_BUTTON) return "window";
    if (event.button === MIDDLE_BUTTON || event.shiftKey) return "pan";
    return this.viewer.tool ? "tool" : "cursor";
  }

  /** @param {PointerEvent} event */
  press(event) {
    const { pane, viewer } = this;
    if (!viewer.hasScan || this.drag || !event.isPrimary) return;
    pane.canvas.setPointerCapture(event.pointerId);
    this.drag = { kind: this.kindOf(event), last: event };
    if (this.drag.kind === "tool") viewer.tool?.press(pane, pane.voxelUnder(event));
    else if (event.pointerType !== "touch") this.move(event); // a finger may be the first of a pinch
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { pane, viewer, drag } = this;
    if (!viewer.hasScan || !event.isPrimary) return;
    const voxel = pane.voxelUnder(event);
    viewer.tool?.hover?.({ pane, voxel });
    if (!drag) return;
    const right = event.clientX - drag.last.clientX;
    const down = event.clientY - drag.last.clientY;
    drag.last = event;
    if (drag.kind === "window") viewer.shiftWindow(down / PIXELS_A_WINDOW, right / PIXELS_A_WINDOW);
    if (drag.kind === "pan") pane.pan([right, down]);
    if (drag.kind === "cursor") viewer.goTo(voxel);
    if (drag.kind === "tool") viewer.tool?.move(voxel);
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (this.drag?.kind === "cursor") this.viewer.goTo(this.pane.voxelUnder(event));
    if (this.drag?.kind === "tool") this.viewer.tool?.release();
    this.drag = null;
  }

  cancel() {
    if (this.drag?.kind === "tool") this.viewer.tool?.cancel();
    this.drag = null;
  }

  /**
   * Only the plane that has the focus takes keys, so the page and its controls keep theirs.
   * @param {KeyboardEvent} event
   */
  key(event) {
    const { pane, viewer } = this;
    if (!viewer.hasScan || isBrowserShortcut(event)) return;
    if (viewer.tool?.key(pane, event) || this.navigate(event)) event.preventDefault();
  }

  /**
   * Returns whether it took the key.
   * @param {KeyboardEvent} event
   */
  navigate(event) {
    const { pane, viewer } = this;
    const arrow = ARROWS[event.key];
    const zoom = ZOOM_KEYS[event.key];
    if (arrow && event.shiftKey) {
      pane.moveCursor(arrow);
    } else if (arrow) {
      const [right, down] = arrow;
      const alongSlider = viewer.scene.slices[pane.through].rising ? right : -right;
      pane.go(pane.slice + alongSlider - down);
    } else if (zoom) {
      pane.zoomAbout(viewer.point, zoom);
    }
    return Boolean(arrow || zoom);
  }
}
