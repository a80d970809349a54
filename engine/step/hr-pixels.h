/* A picture as a model's input. */
#pragma once

#include "engine/graph/hr-graph.h"

/* How a tensor holds a picture: 1, 3 or 4 channels, before or after the rows and columns. */
typedef struct
{
  int channel_axis; /* -1 for a plain matrix, which is grey */
  int row_axis;     /* the columns come next */
  int channels, height, width;
} HrPixelLayout;

gboolean hr_pixel_layout_find (HrPixelLayout *self, const HrTensor *tensor, GError **error);
/* @pixels has the layout's size, and three or four bytes for each: red, green, blue and maybe
 * alpha. Floats go from 0 to 1, and integers from 0 to 255. Every item of a batch gets it. */
HrArray *hr_pixels_dup_array (const HrPixelLayout *layout, const HrTensor *tensor,
                              const guint8 *pixels, int pixel_bytes, gsize row_bytes,
                              GError **error);
