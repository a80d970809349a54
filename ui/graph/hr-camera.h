/* Which part of a scene a view shows. */
#pragma once

#include "ui/graph/hr-diagram.h"

typedef struct
{
  HrPoint center; /* of the scene; a resize keeps it in the middle */
  double zoom;
  double width, height; /* of the view, in pixels */
} HrCamera;

HrRect hr_camera_get_viewport (const HrCamera *self);
/* The zoom at which @rect fills the view, but for a margin. */
double hr_camera_get_fitting_zoom (const HrCamera *self, const HrRect *rect);

/* Moved as little as it takes to show @rect, or its top left corner. */
HrCamera hr_camera_include (HrCamera self, const HrRect *rect);
/* Likewise, but zoomed so that cards can be read, and as much of @rect is seen as that allows. */
HrCamera hr_camera_frame (HrCamera self, const HrRect *rect);
/* A readable view of an op, with the large tensors around it and what fits of its module. */
HrCamera hr_camera_frame_op (HrCamera self, const HrDiagram *diagram, guint node);
