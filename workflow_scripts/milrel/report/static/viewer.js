// The slide viewer's controls, and the two panes that it keeps in step.
"use strict";

(() => {
  const byId = (id) => document.getElementById(id);
  const settings = JSON.parse(byId("viewer-settings").textContent);
  const [slideChoice, topShare, opacity, outline] = ["slide", "top-share", "opacity", "outline"].map(byId);
  const panes = [...document.querySelectorAll(".pane")].map((element) => new Pane(element, settings.palette));
  let isFollowing = false;

  function alone(action) {
    if (isFollowing) return;
    isFollowing = true;
    action();
    isFollowing = false;
  }

  const shownPanes = () => panes.filter((pane) => pane.slide);
  const fit = () => alone(() => shownPanes().forEach((pane) => pane.fit()));
  const restyle = () => shownPanes().forEach((pane) => pane.restyle(opacity.valueAsNumber, outline.checked));

  function repaint() {
    shownPanes().forEach((pane) => pane.showHeatmap(Number(topShare.value)));
    restyle();
  }

  function describeSlide(slide) {
    const annotation = slide.partlyAnnotated ? "partly annotated" : "annotated";
    const facts = [slide.id, slide.label, `${slide.corners.length.toLocaleString("en")} tiles`];
    facts.push(slide.outline.length ? annotation : "no annotated region");
    return [...facts, ...(slide.picture ? [] : ["no picture of the tissue"])].join(" · ");
  }

  // Each slide's script calls this.
  window.milrelSlide = (data) => {
    if (data.number !== slideChoice.selectedIndex) return; // the reader has moved on
    const slide = unpackSlide(data);
    panes.forEach((pane) => pane.showSlide(slide));
    fit();
    repaint();
    byId("slide-facts").textContent = describeSlide(slide);
  };

  function loadSlide(number) {
    onceInView.disconnect();
    slideChoice.selectedIndex = (number + slideChoice.length) % slideChoice.length;
    const script = document.createElement("script");
    script.src = `${settings.folder}/${slideChoice.value}.js`;
    script.onload = () => script.remove();
    script.onerror = () => {
      panes.forEach((pane) => pane.clear());
      byId("slide-facts").textContent = "This slide's file is missing. The report needs its whole folder.";
    };
    document.head.append(script);
  }

  const onceInView = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) loadSlide(slideChoice.selectedIndex);
  });
  onceInView.observe(byId("slides"));

  panes.forEach((pane, side) => {
    pane.map.on("move", () => alone(() => panes[1 - side].follow(pane)));
    pane.choice.addEventListener("change", repaint);
  });
  slideChoice.addEventListener("change", () => loadSlide(slideChoice.selectedIndex));
  byId("previous-slide").addEventListener("click", () => loadSlide(slideChoice.selectedIndex - 1));
  byId("next-slide").addEventListener("click", () => loadSlide(slideChoice.selectedIndex + 1));
  byId("fit").addEventListener("click", fit);
  topShare.addEventListener("change", repaint);
  opacity.addEventListener("input", restyle);
  outline.addEventListener("change", restyle);
  for (const link of document.querySelectorAll("a[data-slide]")) {
    link.addEventListener("click", () => {
      // The two panes should not end up with the same model.
      if (panes[1].choice.value === link.dataset.scorer) panes[1].choice.value = panes[0].choice.value;
      panes[0].choice.value = link.dataset.scorer;
      loadSlide(Number(link.dataset.slide));
    });
  }
})();
