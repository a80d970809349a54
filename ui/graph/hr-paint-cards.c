/* A card's header says what kind of work it does, and its body how much memory it takes. */
#include "ui/graph/hr-paint-cards.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-op.h"
#include "engine/shard/hr-exchange.h"
#include "ui/graph/hr-card-lines.h"

#include <string.h>

#define RADIUS 7.0
#define INSET 8.0
#define TINT 0.62 /* how much of the heat's colour the hottest body takes */

static HrColor
from_hex (guint hex)
{
  return (HrColor){ (hex >> 16) / 255.0, (hex >> 8 & 255) / 255.0, (hex & 255) / 255.0 };
}

/* All are dark enough for white text. */
static HrColor
get_header_color (const HrPaint *self, const HrOutlineEntry *entry)
{
  static const guint by_class[HR_N_OP_CLASSES] = {
    [HR_OP_CLASS_OTHER] = 0x77767b,     [HR_OP_CLASS_MOVE] = 0x5f7387,
    [HR_OP_CLASS_MAP] = 0x71409a,       [HR_OP_CLASS_REDUCE] = 0x9c3d73,
    [HR_OP_CLASS_NORMALISE] = 0x865e3c, [HR_OP_CLASS_SOFTMAX] = 0xc64600,
    [HR_OP_CLASS_PRODUCT] = 0x1a5fb4,   [HR_OP_CLASS_CONV] = 0x14748a,
  };
  const HrNode *node;

  if (hr_outline_entry_is_group (entry))
    return from_hex (self->palette->dark ? 0x5e5c64 : 0x4d4a55);
  if (entry->kind != HR_ENTRY_OP)
    return from_hex (0x26734d);
  node = hr_graph_get_node (self->diagram->figures->snapshot->graph, entry->id);
  return from_hex (by_class[node->role == HR_NODE_DATA ? node->def->op_class : HR_OP_CLASS_OTHER]);
}

static const HrEntryFigures *
get_figures (const HrPaint *self, guint box)
{
  return &self->diagram->figures->entries[hr_scene_get_box (self->diagram->scene, box)->entry];
}

HrColor
hr_paint_get_heat (const HrPaint *self, guint box)
{
  return hr_palette_get_heat (
      self->palette,
      hr_figures_get_heat (self->diagram->figures, get_figures (self, box)->largest.after));
}

char *
hr_paint_dup_peak (const HrEntryFigures *figures)
{
  g_autofree char *bytes = hr_change_to_string (figures->peak);

  return g_strdup_printf (_ ("peak %s"), bytes);
}

void
hr_paint_expander (cairo_t *cr, double x, double y, double size, gboolean is_open)
{
  cairo_move_to (cr, x - size * (is_open ? 1 : 0.7), y - size * (is_open ? 0.7 : 1));
  cairo_rel_line_to (cr, is_open ? 2 * size : 0, is_open ? 0 : 2 * size);
  cairo_line_to (cr, x + (is_open ? 0 : size), y + (is_open ? size : 0));
  cairo_fill (cr);
}

/* "f32" for float32. */
static char *
shorten_type (const HrPaint *self, HrDtype dtype)
{
  HrDtype precision = self->diagram->figures->snapshot->options.precision;
  gboolean is_recounted = precision != HR_DTYPE_UNKNOWN && (dtype == HR_F32 || dtype == HR_F64);
  GString *name = g_string_new (hr_dtype_get_name (is_recounted ? precision : dtype));

  g_string_replace (name, "float", "f", 1);
  g_string_replace (name, "uint", "u", 1);
  g_string_replace (name, "int", "i", 1);
  return g_string_free (name, FALSE);
}

static void
paint_traced_axis (const HrPaint *self, cairo_t *cr, HrPoint at, const char *shape,
                   const HrTextStyle *style, int axis)
{
  const char *start = shape + strcspn (shape, "0123456789");

  for (; axis > 0 && *start != '\0'; axis--)
    {
      start += strspn (start, "0123456789");
      start += strcspn (start, "0123456789");
    }
  hr_lettering_outline (self->lettering, cr, at.x, at.y, shape, style, (int) (start - shape),
                        (int) (start - shape + strspn (start, "0123456789")));
  hr_cairo_set_color (cr, hr_color_mix (self->palette->card, self->palette->trace, 0.25), 1);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, self->palette->trace, 1);
  cairo_set_line_width (cr, 1.2);
  cairo_stroke (cr);
}

static void
paint_shape (const HrPaint *self, cairo_t *cr, const HrRect *rect, double y, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->diagram->figures->snapshot->graph, id);
  g_autofree char *shape = hr_tensor_dup_shape_text (tensor);
  g_autofree char *type = shorten_type (self, tensor->dtype);
  int axis = self->selection != NULL ? hr_selection_get_traced_axis (self->selection, id) : -1;
  HrTextStyle style = { 10, hr_color_mix (self->palette->dim_text, self->palette->text, 0.6),
                        .xalign = 1 };
  double taken =
      hr_lettering_draw (self->lettering, cr, rect->x + rect->width - INSET + 1, y, type, &style);

  style = (HrTextStyle){ 11, axis >= 0 ? self->palette->text : style.color,
                         .max_width = rect->width - 2 * INSET - taken - 2 };
  if (axis >= 0)
    paint_traced_axis (self, cr, (HrPoint){ rect->x + INSET, y }, shape, &style, axis);
  hr_lettering_draw (self->lettering, cr, rect->x + INSET, y, shape, &style);
}

static char *
dup_note (const HrPaint *self, const HrOutlineEntry *entry, const HrEntryFigures *figures)
{
  const HrNode *node;

  if (entry->kind == HR_ENTRY_INPUT || entry->kind == HR_ENTRY_OUTPUT)
    return g_strdup (entry->kind == HR_ENTRY_INPUT ? _ ("input") : _ ("output"));
  if (hr_outline_entry_is_group (entry))
    return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u op", "%u ops", entry->count),
                            entry->count);
  node = hr_graph_get_node (self->diagram->figures->snapshot->graph, entry->id);
  if (hr_node_runs_elsewhere (node, self->diagram->figures->snapshot->graph))
    return g_strdup (_ ("elsewhere"));
  if (node->role != HR_NODE_DATA)
    return g_strdup (node->role == HR_NODE_DEAD ? _ ("unused") : _ ("constant"));
  if (figures->is_rebuilt)
    return g_strdup (_ ("rebuilt"));
  if (node->n_outputs > 1)
    return g_strdup_printf (
        g_dngettext (GETTEXT_PACKAGE, "%u output", "%u outputs", node->n_outputs), node->n_outputs);
  return g_strdup (figures->is_view ? _ ("view") : figures->in_place ? _ ("in place") : "");
}

/* NULL unless it is an exchange between devices. */
static char *
dup_sent (const HrPaint *self, const HrOutlineEntry *entry)
{
  const HrExchange *exchange = entry->kind == HR_ENTRY_OP
                                   ? hr_node_get_exchange (hr_graph_get_node (
                                         self->diagram->figures->snapshot->graph, entry->id))
                                   : NULL;
  g_autofree char *bytes = exchange != NULL && hr_exchange_get_sent_bytes (exchange) > 0
                               ? hr_format_bytes (hr_exchange_get_sent_bytes (exchange))
                               : NULL;

  return bytes != NULL ? g_strdup_printf (_ ("sends %s"), bytes) : NULL;
}

static void
paint_rows (const HrPaint *self, cairo_t *cr, guint box, const HrRect *rect)
{
  const HrOutlineEntry *entry = hr_diagram_get_entry (self->diagram, box);
  const HrEntryFigures *figures = get_figures (self, box);
  g_autofree char *bytes = hr_change_to_string (figures->output);
  g_autofree char *note = dup_note (self, entry, figures);
  g_autofree char *remark =
      hr_outline_entry_is_group (entry) ? hr_paint_dup_peak (figures) : dup_sent (self, entry);
  double y = rect->y + HR_CARD_HEADER + HR_CARD_ROW, room = rect->width - 2 * INSET;
  HrTextStyle dim = { 10, hr_color_mix (self->palette->dim_text, self->palette->text, 0.6),
                      .xalign = 1 };
  HrTextStyle strong = { 11.5, self->palette->text, TRUE, .max_width = room };

  if (figures->tensor != HR_NONE)
    paint_shape (self, cr, rect, y - 1, figures->tensor);
  y += HR_CARD_ROW;
  room -= hr_lettering_draw (self->lettering, cr, rect->x + INSET, y, bytes, &strong) + 2;
  dim.size = hr_lettering_measure (self->lettering, note, &dim) <= room ? dim.size : 8.5;
  if (hr_lettering_measure (self->lettering, note, &dim) <= room)
    hr_lettering_draw (self->lettering, cr, rect->x + rect->width - INSET + 1, y, note, &dim);
  dim = (HrTextStyle){ 10.5, dim.color, .max_width = rect->width - 2 * INSET };
  if (remark != NULL || entry->caption != NULL)
    hr_lettering_draw (self->lettering, cr, rect->x + INSET, y + HR_CARD_ROW - 1,
                       remark != NULL ? remark : entry->caption, &dim);
}

static void
paint_foot (const HrPaint *self, cairo_t *cr, guint node, const HrRect *rect)
{
  const HrGraph *graph = self->diagram->figures->snapshot->graph;
  g_auto (GStrv) lines = hr_node_dup_card_lines (graph, hr_graph_get_node (graph, node));
  guint count = g_strv_length (lines);

  for (guint i = 0; i < count; i++)
    hr_lettering_draw (
        self->lettering, cr, rect->x + INSET,
        rect->y + rect->height - 8 - (count - 1 - i) * HR_CARD_LINE, lines[i],
        &(HrTextStyle){ 10, self->palette->text, .max_width = rect->width - 2 * INSET });
}

static void
paint_header (const HrPaint *self, cairo_t *cr, const HrOutlineEntry *entry, const HrRect *rect)
{
  g_autofree char *title = hr_outline_entry_dup_title (entry);
  double indent = hr_outline_entry_is_group (entry) ? 12 : 0;
  HrTextStyle style = { 12, { 1, 1, 1 }, TRUE, .max_width = rect->width - 2 * INSET - indent };

  cairo_new_sub_path (cr);
  cairo_arc (cr, rect->x + RADIUS, rect->y + RADIUS, RADIUS, G_PI, 3 * G_PI_2);
  cairo_arc (cr, rect->x + rect->width - RADIUS, rect->y + RADIUS, RADIUS, -G_PI_2, 0);
  cairo_line_to (cr, rect->x + rect->width, rect->y + HR_CARD_HEADER);
  cairo_line_to (cr, rect->x, rect->y + HR_CARD_HEADER);
  hr_cairo_set_color (cr, get_header_color (self, entry), 1);
  cairo_fill (cr);
  hr_lettering_draw (self->lettering, cr, rect->x + INSET + indent, rect->y + 15.5, title, &style);
  if (indent > 0)
    hr_paint_expander (cr, rect->x + INSET + 3, rect->y + HR_CARD_HEADER / 2, 3.6, FALSE);
}

/* The border is a larger fill beneath the body, which costs far less than a stroke. */
static void
paint_body (const HrPaint *self, cairo_t *cr, const HrRect *rect, HrColor color)
{
  HrRect inner = hr_rect_grow (rect, -1);

  hr_cairo_rect (cr, rect, RADIUS);
  hr_cairo_set_color (cr, self->palette->border, 1);
  cairo_fill (cr);
  hr_cairo_rect (cr, &inner, RADIUS - 1);
  hr_cairo_set_color (cr, color, 1);
  cairo_fill (cr);
}

static gboolean
is_stack (const HrOutlineEntry *entry)
{
  return entry->kind == HR_ENTRY_REPEATS ||
         (entry->kind == HR_ENTRY_MODULE && entry->caption != NULL);
}

void
hr_paint_card (const HrPaint *self, cairo_t *cr, guint box)
{
  const HrOutlineEntry *entry = hr_diagram_get_entry (self->diagram, box);
  const HrRect *rect = &hr_scene_get_box (self->diagram->scene, box)->rect;
  HrColor heat = hr_paint_get_heat (self, box);
  double warmth =
      hr_figures_get_heat (self->diagram->figures, get_figures (self, box)->largest.after);

  if (self->zoom < HR_ZOOM_FULL)
    {
      g_autofree char *title = hr_outline_entry_dup_title (entry);
      HrTextStyle style = { 22, hr_color_get_ink (heat), TRUE, 0.5, .max_width = rect->width - 8 };

      paint_body (self, cr, rect, heat);
      if (hr_lettering_measure (self->lettering, title, &(HrTextStyle){ 22, .bold = TRUE }) >
          style.max_width)
        style.size = 18;
      hr_lettering_draw (self->lettering, cr, rect->x + rect->width / 2,
                         rect->y + rect->height / 2 + 7, title, &style);
      return;
    }
  for (int sheet = is_stack (entry) ? 2 : 0; sheet > 0; sheet--)
    paint_body (self, cr,
                &(HrRect){ rect->x + 4 * sheet, rect->y + 3 * sheet, rect->width - 8 * sheet,
                           rect->height },
                self->palette->card);
  paint_body (self, cr, rect,
              hr_color_mix (self->palette->card,
                            hr_palette_get_heat (self->palette, 0.3 + 0.35 * warmth),
                            warmth * TINT));
  paint_header (self, cr, entry, rect);
  paint_rows (self, cr, box, rect);
  if (entry->kind == HR_ENTRY_OP)
    paint_foot (self, cr, entry->id, rect);
}

void
hr_paint_stub_label (const HrPaint *self, cairo_t *cr, const HrLink *link, gboolean is_lit)
{
  const HrFigures *figures = self->diagram->figures;
  guint id = hr_diagram_get_link_tensor (self->diagram, link);
  g_autofree char *name =
      hr_tensor_dup_short_name (hr_graph_get_tensor (figures->snapshot->graph, id));
  g_autofree char *bytes = hr_change_to_string (hr_figures_get_tensor_bytes (figures, id));
  g_autofree char *title = NULL;
  gboolean is_rebuilt = hr_figures_is_rebuilt (figures, id);
  const HrRect *rect = &link->label;
  HrTextStyle style = { 10, self->palette->text, .xalign = 0.5, .max_width = rect->width - 14 };

  hr_cairo_rect (cr, rect, 12);
  hr_cairo_set_color (cr, hr_color_mix (self->palette->background, self->palette->text, 0.07), 1);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr,
                      is_lit       ? self->palette->selection
                      : is_rebuilt ? self->palette->planned
                                   : self->palette->border,
                      1);
  cairo_set_line_width (cr, is_lit ? 2 : 1);
  cairo_stroke (cr);
  if (self->zoom < HR_ZOOM_FULL)
    return;
  if (link->n_tensors > 1)
    title = g_strdup_printf ("%s +%u", name, link->n_tensors - 1);
  else
    title = is_rebuilt ? g_strdup_printf (_ ("%s (rebuilt)"), name) : g_strdup (name);
  hr_lettering_draw (self->lettering, cr, rect->x + rect->width / 2, rect->y + 13.5, title, &style);
  style.color = self->palette->dim_text;
  hr_lettering_draw (self->lettering, cr, rect->x + rect->width / 2, rect->y + 26, bytes, &style);
}
