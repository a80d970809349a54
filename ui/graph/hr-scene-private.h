/* What hr-scene.c shares with hr-scene-links.c. */
#pragma once

#include "ui/graph/hr-scene.h"

struct _HrScene
{
  HrPool *pool;
  HrOutline *outline;
  GArray *boxes, *links;
  guint *entry_boxes;
};

/* Finds the links between the scene's cards, and which of them are stubs. Routes none. */
void hr_scene_find_links (HrScene *scene, const HrGraph *graph);
