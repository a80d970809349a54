draw_sources += files(
  'hr-branch-fold.c',
  'hr-branch-modules.c',
  'hr-diagram.c',
  'hr-facts.c',
  'hr-figures.c',
  'hr-find.c',
  'hr-layers.c',
  'hr-lettering.c',
  'hr-navigator.c',
  'hr-outline.c',
  'hr-paint-cards.c',
  'hr-paint.c',
  'hr-scene-links.c',
  'hr-scene.c',
  'hr-tally.c',
)
widget_sources += files(
  'hr-graph-canvas.c',
  'hr-graph-keys.c',
  'hr-graph-pointer.c',
  'hr-graph-view.c',
  'hr-minimap.c',
)
