// One half of the slide viewer: a Leaflet map of the tissue, a heatmap and the annotation.
"use strict";

// Map coordinates are level-0 pixels, with y downwards.
const SLIDE_CRS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const HEATMAP_SIDE = 2048;
const LARGEST_TILE = 512; // on the screen, at the deepest zoom
const LONGEST_SCALE_BAR = 110;

const slidePoint = ([x, y]) => L.latLng(y, x);
const slideBounds = (size) => L.latLngBounds([0, 0], slidePoint(size));

// The slide's data, with the corner of each tile and the bounds of all that is not glass.
function unpackSlide(data) {
  const corners = [];
  for (let at = 0, x = 0, y = 0; at < data.steps.length; at += 2) {
    corners.push([(x += data.steps[at]), (y += data.steps[at + 1])]);
  }
  const farCorners = corners.map((corner) => corner.map((edge) => edge + data.tileSide));
  const bounds = L.latLngBounds([corners, farCorners, ...data.outline].flat().map(slidePoint));
  return { ...data, corners, bounds: bounds.pad(0.03) };
}

// A canvas with a whole number of pixels to a tile's side, so that tiles on a grid meet exactly.
function drawHeatmap(slide, answer, topShare, palette) {
  const tilePixels = Math.max(1, Math.floor((HEATMAP_SIDE * slide.tileSide) / Math.max(...slide.extent)));
  const scale = tilePixels / slide.tileSide;
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = slide.extent.map((side) => Math.ceil(side * scale));
  const pen = canvas.getContext("2d");

  const codes = atob(answer.ranks);
  const ranks = Array.from(codes, (code) => Math.round(codes.length ** (code.charCodeAt(0) / 255)));
  // Where many tiles tie for the top, as those of a selection do, they are all shown.
  const best = ranks.reduce((a, b) => Math.min(a, b));
  const last = Math.max(Math.ceil(topShare * ranks.length), best);
  ranks.forEach((rank, tile) => {
    if (rank > last) return;
    const [x, y] = slide.corners[tile];
    const level = last > best ? (last - rank) / (last - best) : Number(best < ranks.length);
    pen.fillStyle = palette[Math.round(level * (palette.length - 1))];
    pen.fillRect(Math.round(x * scale), Math.round(y * scale), tilePixels, tilePixels);
  });
  // Leaflet's SVG overlay places any element.
  const bounds = slideBounds([canvas.width / scale, canvas.height / scale]);
  return L.svgOverlay(canvas, bounds, { className: "heatmap" });
}

function describeAnswer(slide, { prediction, auroc }) {
  const facts = auroc === null ? [] : [`tile AUROC ${auroc.toFixed(2)}`];
  if (prediction) {
    const outcome = prediction.predicted === slide.label ? "Right" : "Wrong";
    facts.unshift(`${outcome}: ${prediction.predicted} (p ${prediction.probability.toFixed(2)})`);
  }
  return facts.join(" · ");
}

class Pane {
  constructor(element, palette) {
    this.palette = palette;
    this.choice = element.querySelector("select");
    this.caption = element.querySelector("output");
    this.map = L.map(element.querySelector(".map"), {
      crs: SLIDE_CRS,
      attributionControl: false,
      minZoom: -20,
      zoomSnap: 0,
      wheelPxPerZoomLevel: 30,
      zoomAnimation: false, // the other pane could not follow it
      scrollWheelZoom: false,
      center: [0, 0],
      zoom: 0,
    });
    // The wheel scrolls the page until the map is chosen.
    this.map.on("focus", () => this.map.scrollWheelZoom.enable());
    this.map.on("blur", () => this.map.scrollWheelZoom.disable());
    this.map.createPane("tissue").style.zIndex = 300;
    [this.tissue, this.heatmap, this.outline] = [0, 1, 2].map(() => L.featureGroup().addTo(this.map));
    this.scaleBar = L.DomUtil.create("div", "scale-bar", this.map.getContainer());
    this.map.on("zoom", () => this.slide && this.drawScaleBar());
  }

  clear() {
    this.slide = null;
    [this.tissue, this.heatmap, this.outline].forEach((layers) => layers.clearLayers());
    this.caption.textContent = "";
  }

  showSlide(slide) {
    this.clear();
    this.slide = slide;
    if (slide.picture) {
      const options = { pane: "tissue", alt: `Slide ${slide.id}` };
      this.tissue.addLayer(L.imageOverlay(slide.picture, slideBounds(slide.extent), options));
    }
    const rings = slide.outline.map((ring) => ring.map(slidePoint));
    for (const [color, weight] of [["#fff", 4], ["#000", 2]]) {
      this.outline.addLayer(L.polyline(rings, { color, weight, interactive: false, className: "outline" }));
    }
  }

  showHeatmap(topShare) {
    const answer = this.slide.answers[this.choice.value];
    this.heatmap.clearLayers().addLayer(drawHeatmap(this.slide, answer, topShare, this.palette));
    this.caption.textContent = describeAnswer(this.slide, answer);
  }

  restyle(opacity, isOutlined) {
    this.heatmap.invoke("setOpacity", opacity);
    this.outline.setStyle({ opacity: Number(isOutlined) });
  }

  fit() {
    const size = this.map.getSize();
    const { bounds } = this.slide;
    const [width, height] = [bounds.getEast() - bounds.getWest(), bounds.getNorth() - bounds.getSouth()];
    const zoom = Math.log2(Math.min(size.x / width, size.y / height));
    const deepest = Math.max(zoom, Math.log2(LARGEST_TILE / this.slide.tileSide));
    L.setOptions(this.map, { minZoom: zoom - 2, maxZoom: deepest });
    this.map.setView(bounds.getCenter(), zoom, { animate: false });
    this.drawScaleBar();
  }

  follow(other) {
    this.map.setView(other.map.getCenter(), other.map.getZoom(), { animate: false });
  }

  drawScaleBar() {
    const { mpp } = this.slide;
    const unitsPerPixel = (mpp ?? 1) / 2 ** this.map.getZoom();
    const most = LONGEST_SCALE_BAR * unitsPerPixel;
    const decade = 10 ** Math.floor(Math.log10(most));
    const length = decade * [5, 2, 1].find((factor) => factor * decade <= most);
    this.scaleBar.style.width = `${length / unitsPerPixel}px`;
    if (mpp === null) this.scaleBar.textContent = `${length} px`;
    else this.scaleBar.textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  }
}
