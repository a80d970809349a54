/* The selected region's strip, with the chunk moving through it. Without a plan it shows the split
 * that the peak's sentence suggests. */
#pragma once

#include "engine/step/hr-cursor.h"
#include "ui/chunks/hr-strip.h"
#include "ui/widgets/hr-pane.h"

#define HR_TYPE_CHUNK_VIEW (hr_chunk_view_get_type ())
G_DECLARE_FINAL_TYPE (HrChunkView, hr_chunk_view, HR, CHUNK_VIEW, HrPane)

/* Shows the chunk that stepping is at, if that is in a loop. */
void hr_chunk_view_follow (HrChunkView *self, const HrCursor *cursor);
/* NULL while it shows none. */
HrStrip *hr_chunk_view_get_strip (HrChunkView *self, gint64 *chunk);
void hr_chunk_view_show_right_split (HrChunkView *self);
