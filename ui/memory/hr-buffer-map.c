#include "ui/memory/hr-buffer-map.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"
#include "ui/memory/hr-labels.h"

#include <math.h>

#define N_REMEMBERED 1024
/* The palette's later ones are too loud for large areas. */
#define N_COLORS 5

/* By the op that makes it and the name of its module, so that repeats of a block look alike. */
static HrColor
choose_color (const HrGraph *graph, const HrBuffer *buffer, const HrPalette *palette)
{
  const HrNode *node;
  guint producer, hash;

  if (buffer->tensor == HR_NONE)
    return palette->border;
  producer = hr_graph_get_tensor (graph, buffer->tensor)->producer;
  if (producer == HR_NONE)
    return palette->weights;
  node = hr_graph_get_node (graph, producer);
  hash = g_str_hash (node->op_type);
  for (const char *letter = node->module; *letter != '\0'; letter++)
    if (g_ascii_isalpha (*letter))
      hash = hash * 33 + (guchar) *letter;
  return hr_color_mix (palette->categories[hash % N_COLORS], palette->background, 0.35);
}

static char *
dup_label (const HrProgram *program, guint buffer, guint tensor)
{
  g_autofree char *name = hr_label_tensor (hr_program_get_graph (program), tensor);
  guint count, n_others = 0;
  const HrStay *stays = hr_program_get_stays (program, &count);

  for (guint i = 0; i < count; i++)
    n_others += stays[i].buffer == buffer && stays[i].tensor != tensor;
  if (n_others == 0)
    return g_steal_pointer (&name);
  return g_strdup_printf (ngettext ("%s, then %u more", "%s, then %u more", n_others), name,
                          n_others);
}

static void
draw_title (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette)
{
  const HrBox *map = &layout->map;
  g_autofree char *arena = hr_format_bytes (hr_program_get_arena_bytes (layout->timeline->program));
  HrTextStyle style = { 13, palette->text, TRUE, .yalign = 0.5 };
  double x = 16 + hr_text_draw (cr, 16, map->top - 14, _ ("Buffers"), &style) + 12;

  style = (HrTextStyle){ 12, palette->dim_text, .yalign = 0.5, .max_width = map->right - x };
  hr_text_draw (cr, x, map->top - 13, _ ("where each tensor lives in the arena, and for how long"),
                &style);
  style = (HrTextStyle){ 11, palette->dim_text, .xalign = 1 };
  hr_text_draw (cr, map->left - 8, map->top - 2, arena, &style);
  style.yalign = 1;
  if (map->bottom - map->top > 30)
    hr_text_draw (cr, map->left - 8, map->bottom + 3, "0", &style);
}

void
hr_buffer_map_draw (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette)
{
  const HrGraph *graph = layout->timeline->snapshot->graph;
  guint count;
  const HrBuffer *buffers = hr_program_get_buffers (layout->timeline->program, &count);
  guint64 drawn[N_REMEMBERED] = {
    0
  }; /* in a deep model, most buffers cover the same pixels as another */

  draw_title (cr, layout, palette);
  for (guint i = 0; i < layout->buffers->len; i++)
    {
      const HrChartBuffer *placed = &g_array_index (layout->buffers, HrChartBuffer, i);
      const HrBuffer *buffer = &buffers[placed->buffer];
      double x = round (placed->box.left),
             y = fmin (round (placed->box.top), layout->map.bottom - 1);
      double width = fmax (round (placed->box.right) - x, 1),
             height = fmax (round (placed->box.bottom) - y, 1);
      guint64 pixels = (guint64) x << 48 | (guint64) fmax (y, 0) << 32 | (guint64) width << 16 |
                       (guint64) height;
      HrColor color;

      if (drawn[pixels % (N_REMEMBERED - 3)] == pixels)
        continue;
      drawn[pixels % (N_REMEMBERED - 3)] = pixels;
      color = choose_color (graph, buffer, palette);
      hr_cairo_set_color (cr, color, 1);
      if (width > 6 && height > 6)
        hr_cairo_rounded_rectangle (cr, x, y + 1, width - 1, height - 1, 2);
      else
        cairo_rectangle (cr, x, y + (height > 3), width - (width > 3), height - (height > 3));
      cairo_fill (cr);
      if (width > 70 && height > 15 && buffer->tensor != HR_NONE)
        {
          g_autofree char *name =
              dup_label (layout->timeline->program, placed->buffer, buffer->tensor);

          hr_text_draw (cr, x + 5, y + height / 2, name,
                        &(HrTextStyle){ 11, hr_color_get_ink (color), .yalign = 0.5,
                                        .max_width = width - 10 });
        }
    }
}
