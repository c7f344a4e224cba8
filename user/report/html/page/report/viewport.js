/* A window on a drawing that can be scrolled, dragged and zoomed. */
import { remember, setting } from "../address.js";
import { clamp, html, svg } from "../dom.js";

const SMALLEST_LEGIBLE_SCALE = 0.7;
const USUAL_SCALE = 0.9;
const SCROLLBAR = 12;

export class Viewport {
  /** @param {string} label */
  constructor(label) {
    this.element = html("div.viewport", { tabindex: 0, role: "group", "aria-label": label });
    this.drawing = /** @type {SVGSVGElement} */ (svg("svg"));
    this.scale = 1;
    this.element.addEventListener("mousemove", (event) => {
      if (event.buttons === 1 && event.target !== this.element) {
        this.element.scrollBy(-event.movementX, -event.movementY);
      }
    });
    this.element.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 300));
    }, { passive: false });
  }

  /** @param {SVGElement} drawing */
  show(drawing) {
    this.drawing = /** @type {SVGSVGElement} */ (drawing);
    this.element.replaceChildren(drawing);
    const across = (this.element.clientWidth - SCROLLBAR) / this.drawing.viewBox.baseVal.width;
    const usual = across < SMALLEST_LEGIBLE_SCALE ? USUAL_SCALE
      : Math.max(this.fittingScale(), Math.min(across, USUAL_SCALE));
    this.setScale(Number(setting("zoom")) || usual);
  }

  fittingScale() {
    const { width, height } = this.drawing.viewBox.baseVal;
    return Math.min(1, this.element.clientWidth / width, this.element.clientHeight / height);
  }

  fit() {
    this.zoom(this.fittingScale() / this.scale);
  }

  /** @param {number} scale */
  setScale(scale) {
    const { width, height } = this.drawing.viewBox.baseVal;
    this.scale = clamp(scale, 0.01, 3);
    this.drawing.style.width = `${Math.floor(width * this.scale)}px`;
    this.drawing.style.height = `${Math.floor(height * this.scale)}px`;
  }

  /**
   * Zooms around the middle of the window.
   * @param {number} factor
   */
  zoom(factor) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.element;
    const before = this.scale;
    this.setScale(before * factor);
    remember({ zoom: this.scale.toPrecision(4) });
    const change = this.scale / before;
    this.element.scrollTo((scrollLeft + clientWidth / 2) * change - clientWidth / 2,
      (scrollTop + clientHeight / 2) * change - clientHeight / 2);
  }

  /**
   * Centres a part of the drawing. Unlike scrollIntoView(), this leaves the page where it is.
   * @param {Element} part
   */
  reveal(part) {
    const inner = part.getBoundingClientRect(), outer = this.element.getBoundingClientRect();
    this.element.scrollBy((inner.left + inner.right - outer.left - outer.right) / 2,
      (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
  }
}
