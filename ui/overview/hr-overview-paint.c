#include "ui/overview/hr-overview.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"

#include <math.h>

#define MARGIN 12.0
#define FOOT 20.0
#define LANE 21.0
#define STACK_HEAD 22.0
#define MIN_HEIGHT 44.0
#define MIN_PITCH 68.0
#define MAX_PITCH 190.0
#define TERMINAL_SHARE 0.8
#define MIN_ROOM 190.0

typedef struct
{
  const HrOverview *overview;
  cairo_t *cr;
  const HrPalette *palette;
  HrRect *boxes;
  guint count;
  double top;       /* of the highest block, with its stack's heading */
  double rails[16]; /* by edge: where it runs straight across, or NAN if it must go over the top */
  guint n_lanes;
} Painter;

static const HrOverviewEdge *
get_edge (const Painter *self, guint index)
{
  return &g_array_index (self->overview->edges, HrOverviewEdge, index);
}

static gboolean
shares_stack (const Painter *self, guint index, guint other)
{
  return other < self->count && hr_overview_get_block (self->overview, index)->stack != NULL &&
         g_strcmp0 (hr_overview_get_block (self->overview, index)->stack,
                    hr_overview_get_block (self->overview, other)->stack) == 0;
}

static void
place_blocks (Painter *self, double width, double height)
{
  const HrOverview *overview = self->overview;
  double peak =
      (double) MAX (hr_overview_get_block (overview, overview->peak_block)->peak.before, 1);
  double columns = self->count - 2 + 2 * TERMINAL_SHARE,
         pitch = fmin ((width - 2 * MARGIN) / columns, MAX_PITCH);
  double gap = CLAMP (0.2 * pitch, 14, 36), x = (width - pitch * columns + gap) / 2, head = 0, room,
         tallest, drop;

  for (guint i = 0; i < self->count; i++)
    head = hr_overview_get_block (overview, i)->stack != NULL ? STACK_HEAD : head;
  room = height - MARGIN - FOOT - 16 - head - self->n_lanes * LANE;
  tallest =
      fmax (overview->n_levels > 1 ? fmin (0.46 * room, 170) : fmin (room, 260), MIN_HEIGHT + 16);
  drop = overview->n_levels > 1 ? fmax (room - tallest, 0) / (overview->n_levels - 1) : 0;
  self->top =
      MARGIN + self->n_lanes * LANE + (overview->n_levels > 1 ? 0 : fmax (room - tallest, 0) / 2);
  for (guint i = 0; i < self->count; i++)
    {
      const HrOverviewBlock *block = hr_overview_get_block (overview, i);
      double own = pitch * (block->repeats > 0 ? 1 : TERMINAL_SHARE),
             tall =
                 MIN_HEIGHT + (tallest - MIN_HEIGHT) * fmin ((double) block->peak.before / peak, 1);

      self->boxes[i] = (HrRect){ x, self->top + head + (tallest - tall) / 2 + drop * block->level,
                                 own - gap, tall };
      x += own;
    }
}

/* An edge runs straight where both its ends reach that height, and no block stands between. */
static guint
route_edges (Painter *self)
{
  guint n_lanes = 0;

  for (guint i = 0; i < self->overview->edges->len; i++)
    {
      const HrOverviewEdge *edge = get_edge (self, i);
      const HrRect *from = &self->boxes[edge->from], *to = &self->boxes[edge->to];
      double y = fmin (from->y + from->height, to->y + to->height) - 12;

      for (guint k = edge->from + 1; k < edge->to; k++)
        y = fmin (y,
                  self->boxes[k].y - 8 -
                      (hr_overview_get_block (self->overview, k)->stack != NULL ? STACK_HEAD : 0));
      for (guint k = 0; k < i; k++)
        if (get_edge (self, k)->from < edge->to && get_edge (self, k)->to > edge->from &&
            !isnan (self->rails[k]))
          y = fmin (y, self->rails[k] - LANE);
      self->rails[i] = y >= fmax (from->y, to->y) + 4 && edge->to > edge->from + 1 ? y : NAN;
      n_lanes += isnan (self->rails[i]) != 0;
    }
  return n_lanes;
}

static void
paint_edges (const Painter *self)
{
  const HrSnapshot *snapshot = self->overview->figures->snapshot;
  double peak = (double) MAX (hr_program_get_peak_bytes (snapshot->baseline), 1),
         lane = self->top + LANE - 8;

  for (guint i = 0; i < self->overview->edges->len; i++)
    {
      const HrOverviewEdge *edge = get_edge (self, i);
      const HrRect *from = &self->boxes[edge->from], *to = &self->boxes[edge->to];
      HrColor color = self->palette->purposes[edge->purpose];
      gboolean is_over = isnan (self->rails[i]);
      double y = is_over ? (lane -= LANE) : self->rails[i],
             thickness = 1.5 + 7 * sqrt (fmin ((double) edge->bytes / peak, 1));
      double left = from->x + from->width * (is_over ? 0.7 - 0.08 * i : 1),
             right = to->x + to->width * (is_over ? 0.3 + 0.08 * i : 0);
      g_autofree char *size = hr_format_bytes (edge->bytes);
      g_autofree char *text =
          g_strdup_printf ("%s · %s", hr_purpose_get_name (edge->purpose), size);

      hr_cairo_set_color (self->cr, color, 1);
      cairo_set_line_width (self->cr, thickness);
      cairo_move_to (self->cr, left, is_over ? from->y : y);
      cairo_line_to (self->cr, left, y);
      cairo_line_to (self->cr, is_over ? right : right - 6, y);
      if (is_over)
        cairo_line_to (self->cr, right, to->y - 6);
      cairo_stroke (self->cr);
      hr_cairo_arrowhead (self->cr, right, is_over ? to->y : y, is_over ? G_PI_2 : 0,
                          6 + thickness);
      hr_text_draw (self->cr, (left + right) / 2, y - thickness / 2, text,
                    &(HrTextStyle){ 11, hr_color_mix (color, self->palette->text, 0.35), FALSE, 0.5,
                                    1, fmax (right - left, 150) });
    }
}

static void
paint_arrows (const Painter *self)
{
  hr_cairo_set_color (self->cr, self->palette->edge, 1);
  cairo_set_line_width (self->cr, 1.4);
  for (const HrRect *box = self->boxes; box + 1 < self->boxes + self->count; box++)
    {
      double x = box->x + box->width, y = box->y + box->height / 2, to_x = box[1].x,
             to_y = box[1].y + box[1].height / 2;

      cairo_move_to (self->cr, x, y);
      cairo_curve_to (self->cr, to_x - 3, y, x - 1, to_y, to_x - 5, to_y);
      cairo_stroke (self->cr);
      hr_cairo_arrowhead (self->cr, to_x, to_y, 0, 6);
    }
}

static void
paint_stacks (const Painter *self)
{
  for (guint first = 0, last; first < self->count; first = last + 1)
    {
      const char *title = hr_overview_get_block (self->overview, first)->stack;
      double top = self->boxes[first].y, bottom = top + self->boxes[first].height,
             left = self->boxes[first].x - 5, width;

      for (last = first; shares_stack (self, first, last + 1); last++)
        {
          top = fmin (top, self->boxes[last + 1].y);
          bottom = fmax (bottom, self->boxes[last + 1].y + self->boxes[last + 1].height);
        }
      width = self->boxes[last].x + self->boxes[last].width + 5 - left;
      for (int sheet = title != NULL ? 2 : -1; sheet >= 0; sheet--)
        {
          hr_cairo_rounded_rectangle (self->cr, left + 2.5 * sheet, top - STACK_HEAD + 3 * sheet,
                                      width, bottom - top + STACK_HEAD + 10, 10);
          hr_cairo_set_color (
              self->cr, hr_color_mix (self->palette->background, self->palette->text, 0.04), 1);
          cairo_fill_preserve (self->cr);
          hr_cairo_set_color (self->cr, self->palette->border, 1);
          cairo_set_line_width (self->cr, 1);
          cairo_stroke (self->cr);
        }
      if (title != NULL)
        hr_text_draw (self->cr, left + width / 2, top - STACK_HEAD / 2, title,
                      &(HrTextStyle){ 12, self->palette->text, TRUE, 0.5, 0.5, width - 12 });
    }
}

/* Shrinks a little to fit, and else breaks after an underscore, a point or a space. Returns its
 * lines. */
static guint
break_label (cairo_t *cr, const char *text, HrTextStyle *style, char **lines)
{
  double room = style->max_width;
  const char *best = NULL, *middle = text + strlen (text) / 2;

  style->max_width = 0;
  while (style->size > 10.5 && hr_text_measure (cr, text, style) > room)
    style->size -= 0.5;
  for (const char *at = strpbrk (text, "_ ."); at != NULL && at[1] != '\0';
       at = strpbrk (at + 1, "_ ."))
    best = best == NULL || ABS (at - middle) < ABS (best - middle) ? at : best;
  best = hr_text_measure (cr, text, style) > room ? best : NULL;
  style->max_width = room;
  lines[0] = best != NULL ? g_strchomp (g_strndup (text, best + 1 - text)) : g_strdup (text);
  lines[1] = best != NULL ? g_strdup (best + 1) : NULL;
  return 1 + (best != NULL);
}

static void
write_block (const Painter *self, const HrOverviewBlock *block, const HrRect *box)
{
  HrTextStyle style = { CLAMP (self->boxes[1].width / 7.5, 10.5, 13),
                        self->palette->text,
                        TRUE,
                        0.5,
                        0.5,
                        box->width - 6 };
  g_autofree char *before = hr_format_bytes (block->peak.before),
                  *after = hr_format_bytes (block->peak.after);
  g_autofree char *change = g_strconcat ("→ ", after, NULL);
  HrTextStyle small = { 10, .max_width = box->width - 2 };
  char *title[2], *kind[2] = { NULL, NULL };
  guint n_title = break_label (self->cr, block->label, &style, title), count = 0;
  gboolean has_kind = block->purpose_bytes > block->peak.before / 5 * 3 && box->height > 90 &&
                      break_label (self->cr, hr_purpose_get_name (block->purpose), &small, kind);
  gboolean has_note =
      block->note != NULL && (block->repeats == 0 || self->overview->n_levels > 1) &&
      hr_text_measure (self->cr, block->note, &(HrTextStyle){ 10 }) < box->width - 10;
  const char *all[] = { title[0],
                        title[1],
                        before,
                        g_str_equal (before, after) ? NULL : change,
                        has_note ? block->note : NULL,
                        has_kind ? kind[0] : NULL,
                        kind[1] };
  const char *lines[G_N_ELEMENTS (all)];

  for (guint i = 0; i < G_N_ELEMENTS (all); i++)
    if (all[i] != NULL && 13.5 * (count + 1) < box->height)
      lines[count++] = all[i];
  for (guint i = 0; i < count; i++)
    {
      if (i >= n_title)
        style = (HrTextStyle){ i == n_title ? fmin (style.size, 12) : 10,
                               lines[i] == change ? self->palette->planned : self->palette->text,
                               lines[i] == change,
                               0.5,
                               0.5,
                               box->width - 2 };
      hr_text_draw (self->cr, box->x + box->width / 2,
                    box->y + box->height / 2 +
                        fmin (box->height / (count + 0.3), 16) * (i - (count - 1) / 2.0),
                    lines[i], &style);
    }
  g_free (title[0]);
  g_free (title[1]);
  g_free (kind[0]);
  g_free (kind[1]);
}

static void
paint_block (const Painter *self, guint index, gboolean is_selected)
{
  const HrOverviewBlock *block = hr_overview_get_block (self->overview, index);
  const HrPalette *palette = self->palette;
  const HrRect *box = &self->boxes[index];
  gboolean is_peak = index == self->overview->peak_block && index > 0;
  double share =
      (double) block->peak.before /
      (double) MAX (hr_overview_get_block (self->overview, self->overview->peak_block)->peak.before,
                    1);
  HrTextStyle badge = { 11, palette->background, TRUE, 0.5, 0.5 };
  double width = hr_text_measure (self->cr, _ ("peak"), &badge) + 14;

  hr_cairo_rounded_rectangle (self->cr, box->x, box->y, box->width, box->height,
                              block->repeats > 0 ? 7 : 16);
  hr_cairo_set_color (self->cr,
                      hr_color_mix (palette->card, palette->purposes[block->purpose],
                                    0.06 + 0.34 * fmin (share, 1)),
                      1);
  cairo_fill_preserve (self->cr);
  hr_cairo_set_color (self->cr,
                      is_selected ? palette->selection
                      : is_peak   ? palette->danger
                                  : palette->border,
                      1);
  cairo_set_line_width (self->cr, is_selected ? 2.5 : is_peak ? 1.6 : 1);
  cairo_stroke (self->cr);
  write_block (self, block, box);
  if (!is_peak)
    return;
  hr_cairo_rounded_rectangle (self->cr, box->x + (box->width - width) / 2, box->y + box->height - 6,
                              width, 16, 8);
  hr_cairo_set_color (self->cr, palette->danger, 1);
  cairo_fill (self->cr);
  hr_text_draw (self->cr, box->x + box->width / 2, box->y + box->height + 1.5, _ ("peak"), &badge);
}

void
hr_overview_paint (const HrOverview *overview, cairo_t *cr, const HrPalette *palette,
                   HrSelection *selection, double width, double height, GArray *boxes)
{
  guint count = overview->blocks->len, n_selected = 0, n_lanes;
  g_autofree HrRect *own = g_new (HrRect, count);
  g_autofree guint8 *selected = g_new0 (guint8, count);
  const guint *nodes = selection != NULL ? hr_selection_get_nodes (selection, &n_selected) : NULL;
  Painter self = { overview, cr, palette, own, count };
  /* A small view shrinks all, and a large one enlarges it a little. */
  double scale =
      fmin (CLAMP (width / 1100, 1, 1.35), fmin (width / (MIN_PITCH * count), height / MIN_ROOM));

  for (guint i = 0;
       i < n_selected && nodes[i] < hr_graph_get_n_nodes (overview->figures->snapshot->graph); i++)
    selected[overview->block_of[nodes[i]]] = overview->block_of[nodes[i]] != 0;
  for (place_blocks (&self, width / scale, height / scale);
       (n_lanes = route_edges (&self)) > self.n_lanes;)
    {
      self.n_lanes = n_lanes;
      place_blocks (&self, width / scale, height / scale);
    }
  cairo_save (cr);
  cairo_scale (cr, scale, scale);
  cairo_set_line_join (cr, CAIRO_LINE_JOIN_ROUND);
  paint_stacks (&self);
  paint_arrows (&self);
  paint_edges (&self);
  for (guint i = 0; i < count; i++)
    paint_block (&self, i, selected[i]);
  hr_text_draw (
      cr, MARGIN, height / scale - 3,
      overview->n_levels > 1
          ? _ ("Taller blocks need more memory. Blocks further down work on smaller pictures.")
          : _ ("Taller blocks need more memory."),
      &(HrTextStyle){ 11, palette->dim_text, .yalign = 1,
                      .max_width = width / scale - 2 * MARGIN });
  cairo_restore (cr);
  for (guint i = 0; boxes != NULL && i < count; i++)
    g_array_append_val (boxes, ((HrRect){ own[i].x * scale, own[i].y * scale, own[i].width * scale,
                                          own[i].height * scale }));
}
