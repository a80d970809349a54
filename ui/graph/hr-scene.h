/* An outline laid out with some of its groups open. A scene never changes, and holds no sizes, so
 * it outlasts a change of dimensions or of plan. Lengths are in pixels at a zoom of 1. */
#pragma once

#include "ui/graph/hr-layers.h"
#include "ui/graph/hr-outline.h"

#define HR_CARD_HEADER 22.0
#define HR_CARD_ROW 16.0
#define HR_FRAME_HEADER 26.0

typedef struct _HrScene HrScene;

/* A card, or the frame of an open group. Boxes are numbered parents first, in dependency order. Box
 * 0 is the whole scene, and is not drawn. */
typedef struct
{
  guint entry;
  guint parent; /* HR_NONE for box 0 */
  guint end;    /* one past its last descendant */
  gboolean is_open;
  HrRect rect;
} HrSceneBox;

typedef enum
{
  HR_LINK_WIRE,
  HR_LINK_INCOMING, /* a stub with a label, for what comes from far away or from no card */
  HR_LINK_OUTGOING, /* likewise, for what goes there */
} HrLinkKind;

/* Carries tensors from one card to another. */
typedef struct
{
  HrLinkKind kind;
  guint from, to; /* boxes; a stub's far end may be HR_NONE, or only the first of several */
  guint n_tensors, n_points;
  const guint *tensors;
  const HrPoint *points; /* left to right, to be joined by curves that leave and arrive level */
  HrRect label;
  HrRect bounds; /* with the label */
} HrLink;

/* @open has a flag for each entry. Only the entries from @first up to @end, which must be siblings'
 * bounds, are laid out. */
HrScene *hr_scene_new_for_range (HrOutline *outline, const HrGraph *graph, const guint8 *open,
                                 guint first, guint end);
HrScene *hr_scene_new (HrOutline *outline, const HrGraph *graph, const guint8 *open);
HrScene *hr_scene_ref (HrScene *self);
void hr_scene_unref (HrScene *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrScene, hr_scene_unref)

HrOutline *hr_scene_get_outline (const HrScene *self);
const HrSceneBox *hr_scene_get_boxes (const HrScene *self, guint *count);
const HrLink *hr_scene_get_links (const HrScene *self, guint *count);
const HrSceneBox *hr_scene_get_box (const HrScene *self, guint box);
/* The box that is @entry, or the closed group around it. HR_NONE if it is not in the scene. */
guint hr_scene_find_entry (const HrScene *self, guint entry);
guint hr_scene_find_node (const HrScene *self, guint node);

/* The innermost box at a point: 0 if there is none. */
guint hr_scene_pick_box (const HrScene *self, HrPoint point);
/* The link whose label is at a point, or whose line is within @reach of it; or HR_NONE. */
guint hr_scene_pick_link (const HrScene *self, HrPoint point, double reach);

/* What a card's header says: "LayerNorm" for a LayerNormalization. */
char *hr_outline_entry_dup_title (const HrOutlineEntry *self);
