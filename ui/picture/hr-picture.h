/* Pictures of the graph and the curve, made with no display. Safe from any thread. */
#pragma once

#include "engine/program/hr-program.h"
#include "engine/run/hr-confirm.h"
#include "ui/chunks/hr-strip.h"
#include "ui/graph/hr-scene.h"

#include <cairo.h>

typedef enum
{
  HR_PICTURE_OVERVIEW, /* the overview, the ops at the peak, and the curve */
  HR_PICTURE_GRAPH,
  HR_PICTURE_CURVE,
  HR_PICTURE_REPORT, /* one A4 page: the figures, the curve, the regions and the overview */
  HR_PICTURE_THUMBNAIL,
  HR_PICTURE_CHUNKS,
} HrPictureKind;

#define HR_THUMBNAIL_WIDTH 196
#define HR_THUMBNAIL_HEIGHT 130

typedef enum
{
  HR_PICTURE_SVG,
  HR_PICTURE_PDF,
  HR_PICTURE_PNG,
} HrPictureFormat;

/* Everything is borrowed, and all but @baseline may be left zero. */
typedef struct
{
  HrProgram *baseline;
  HrProgram *planned; /* with the plan that it was built from */
  const HrPlan *plan;
  HrScene *scene; /* for HR_PICTURE_GRAPH; without one, only the peak's module is open */
  gboolean dark;
  const HrProgramOptions *options;    /* those that the programs were built with */
  const HrConfirmation *confirmation; /* of @planned */
  const HrStrip *strip;               /* for HR_PICTURE_CHUNKS, with the chunk to show */
  gint64 chunk;
} HrPictureSource;

/* By the name's ending. FALSE if that is none of .svg, .pdf and .png. */
gboolean hr_picture_format_from_path (const char *path, HrPictureFormat *format);
/* The file's contents. */
GBytes *hr_picture_render (const HrPictureSource *source, HrPictureKind kind,
                           HrPictureFormat format, GError **error);
/* A PDF of the A4 pages that @draw_pages shows, which draws in the screen's pixels. */
GBytes *hr_picture_render_pages (const char *title,
                                 gboolean (*draw_pages) (cairo_t *cr, gpointer data,
                                                         GError **error),
                                 gpointer data, GError **error);
/* Writes it atomically, in the format that @path names, and never over the model. */
gboolean hr_picture_save (const HrPictureSource *source, HrPictureKind kind, const char *path,
                          GError **error);
