/* A scene with one snapshot's figures and regions: all that is needed to draw the graph. It never
 * changes once made. */
#pragma once

#include "ui/graph/hr-figures.h"
#include "ui/graph/hr-scene.h"

/* The outline around the cards of a loop. Loops over the same cards share one. */
typedef struct
{
  GArray *regions; /* guint: indices in the plan, the outermost first */
  guint depth;     /* how many frames lie around it */
  HrRect bounds;
  /* HrPoint: closed paths, each ended by a point whose x is NAN. They go around any card that lies
   * within the bounds but is not in the loop. */
  GArray *corners;
  char *label;
  HrRect label_rect;
  double label_indent, label_end; /* from the view's left edge, and how far it may slide */
} HrRegionFrame;

/* A label slides along its frame to stay in a view that starts at @left. */
HrRect hr_region_frame_get_label (const HrRegionFrame *self, double left);

typedef struct
{
  HrScene *scene;
  HrFigures *figures;
  GArray *frames; /* HrRegionFrame, outer ones first */
} HrDiagram;

/* Both must be of one outline. */
HrDiagram *hr_diagram_new (HrScene *scene, HrFigures *figures);
HrDiagram *hr_diagram_ref (HrDiagram *self);
void hr_diagram_unref (HrDiagram *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrDiagram, hr_diagram_unref)

/* The largest of the tensors that a link carries. */
guint hr_diagram_get_link_tensor (const HrDiagram *self, const HrLink *link);
/* The frame whose label is at a point, or NULL. */
const HrRegionFrame *hr_diagram_pick_frame (const HrDiagram *self, HrPoint point, double left);

static inline const HrOutlineEntry *
hr_diagram_get_entry (const HrDiagram *self, guint box)
{
  return hr_outline_get_entry (self->figures->outline, hr_scene_get_box (self->scene, box)->entry);
}
