#include "ui/graph/hr-paint-cards.h"

#include "engine/base/hr-error.h"
#include "ui/draw/hr-text.h"

#include <math.h>

#define MIN_FRAME_PIXELS 14.0 /* a narrower open group is drawn as one block */
#define MAX_LINE_WIDTH 7.0

typedef struct
{
  guint selected, hovered; /* how many of a box's ops are */
} Mark;

typedef struct
{
  const HrPaint *paint;
  cairo_t *cr;
  const HrSceneBox *boxes;
  guint n_boxes;
  Mark *marks;    /* by box */
  GArray *cards;  /* guint: those in sight, */
  GArray *frames; /* and likewise the open groups */
  HrRect area;    /* a little more than the viewport */
  double pixel;   /* its size in the scene */
} Painter;

static void
count_marks (Painter *self, gboolean hovered)
{
  HrSelection *selection = self->paint->selection;
  const HrScene *scene = self->paint->diagram->scene;
  guint count, tensor = hovered ? hr_selection_get_hovered_tensor (selection)
                                : hr_selection_get_tensor (selection);
  const guint *nodes = hovered ? hr_selection_get_hovered_nodes (selection, &count)
                               : hr_selection_get_nodes (selection, &count);

  for (guint i = 0; i < count; i++)
    for (guint box = hr_scene_find_node (scene, nodes[i]); box != HR_NONE;
         box = self->boxes[box].parent)
      (*(hovered ? &self->marks[box].hovered : &self->marks[box].selected))++;
  for (HrEntryKind kind = HR_ENTRY_INPUT; kind <= HR_ENTRY_OUTPUT && tensor != HR_NONE; kind++)
    {
      guint box = hr_scene_find_entry (
          scene, hr_outline_find_terminal (hr_scene_get_outline (scene), tensor, kind));

      if (box != HR_NONE)
        (*(hovered ? &self->marks[box].hovered : &self->marks[box].selected))++;
    }
}

static void
list_visible (Painter *self)
{
  for (guint i = 1; i < self->n_boxes;)
    {
      const HrSceneBox *box = &self->boxes[i];
      gboolean in_sight = hr_rect_intersects (&box->rect, &self->area);
      gboolean is_frame = box->is_open && box->rect.width >= MIN_FRAME_PIXELS * self->pixel;

      if (in_sight)
        g_array_append_val (is_frame ? self->frames : self->cards, i);
      i = in_sight && is_frame ? i + 1 : box->end;
    }
}

/* Cairo's coordinates overflow a few million pixels out. */
static HrRect
clip (const Painter *self, const HrRect *rect)
{
  double left = MAX (rect->x, self->area.x),
         right = MIN (rect->x + rect->width, self->area.x + self->area.width);

  return (HrRect){ left, rect->y, right - left, rect->height };
}

static HrColor
get_frame_color (const Painter *self, guint box)
{
  guint depth = 0;

  for (; box != 0; box = self->boxes[box].parent)
    depth++;
  return hr_color_mix (self->paint->palette->background, self->paint->palette->text,
                       depth % 2 == 1 ? 0.035 : 0.005);
}

static void
paint_frame (const Painter *self, guint box)
{
  HrRect rect = clip (self, &self->boxes[box].rect);

  hr_cairo_rect (self->cr, &rect, 10);
  hr_cairo_set_color (self->cr, get_frame_color (self, box), 1);
  cairo_fill_preserve (self->cr);
  hr_cairo_set_color (
      self->cr, hr_color_mix (self->paint->palette->border, self->paint->palette->background, 0.35),
      1);
  cairo_set_line_width (self->cr, MAX (1, self->pixel));
  cairo_stroke (self->cr);
}

/* It slides along the frame to stay in sight, and is left out where the top edge would cut it. */
static void
paint_frame_title (const Painter *self, guint box)
{
  const HrPaint *paint = self->paint;
  const HrOutlineEntry *entry = hr_diagram_get_entry (paint->diagram, box);
  const HrRect *rect = &self->boxes[box].rect;
  double size = paint->zoom < HR_ZOOM_FULL ? 22 : 12, y = rect->y + 6 + size, width, x;
  HrTextStyle style = { size, paint->palette->text, TRUE,
                        .max_width = MIN (rect->width - 2 * size - 10, 600) };
  g_autofree char *peak =
      hr_paint_dup_peak (&paint->diagram->figures->entries[self->boxes[box].entry]);
  g_autofree char *note =
      entry->caption != NULL ? g_strdup_printf ("%s · %s", entry->caption, peak) : g_strdup (peak);
  HrTextStyle dim = { 10.5, paint->palette->dim_text };
  double note_width = hr_lettering_measure (paint->lettering, note, &dim) + 8;
  gboolean has_note;

  if (y - 0.75 * size < paint->viewport.y)
    return;
  width = 1.2 * size + hr_lettering_measure (paint->lettering, entry->label, &style);
  has_note = paint->zoom >= HR_ZOOM_FULL && width + note_width + 20 < rect->width;
  x = MAX (rect->x + 10, MIN (paint->viewport.x + 10,
                              rect->x + rect->width - 10 - width - (has_note ? note_width : 0)));
  hr_lettering_draw (paint->lettering, self->cr, x + 1.2 * size, y, entry->label, &style);
  hr_paint_expander (self->cr, x + 0.4 * size, y - 0.38 * size, 0.3 * size, TRUE);
  if (has_note)
    hr_lettering_draw (paint->lettering, self->cr, x + width + 8, y, note, &dim);
}

static void
trace_corners (const Painter *self, const GArray *array)
{
  const HrPoint *corners = (const HrPoint *) array->data;

  for (guint start = 0, end; start < array->len; start = end + 1)
    {
      for (end = start; !isnan (corners[end].x);)
        end++;
      cairo_new_sub_path (self->cr);
      for (guint i = start; i < end; i++)
        {
          HrPoint at = corners[i], before = corners[i > start ? i - 1 : end - 1],
                  after = corners[i + 1 < end ? i + 1 : start];
          double in = hypot (at.x - before.x, at.y - before.y),
                 out = hypot (at.x - after.x, at.y - after.y);
          double radius = MIN (11, MIN (in, out) / 2),
                 x = CLAMP (at.x, self->area.x - 1e4, self->area.x + self->area.width + 1e4);
          HrPoint a = { (before.x - at.x) / in * radius, (before.y - at.y) / in * radius };
          HrPoint b = { (after.x - at.x) / out * radius, (after.y - at.y) / out * radius };

          cairo_line_to (self->cr, x + a.x, at.y + a.y);
          cairo_curve_to (self->cr, x + a.x * 0.45, at.y + a.y * 0.45, x + b.x * 0.45,
                          at.y + b.y * 0.45, x + b.x, at.y + b.y);
        }
      cairo_close_path (self->cr);
    }
}

static gboolean
is_chosen (const Painter *self, const HrRegionFrame *frame)
{
  guint region =
      self->paint->selection != NULL ? hr_selection_get_region (self->paint->selection) : HR_NONE;

  for (guint i = 0; i < frame->regions->len; i++)
    if (g_array_index (frame->regions, guint, i) == region)
      return TRUE;
  return FALSE;
}

static void
paint_region (const Painter *self, const HrRegionFrame *frame)
{
  gboolean chosen = is_chosen (self, frame);

  trace_corners (self, frame->corners);
  hr_cairo_set_color (self->cr, self->paint->palette->planned,
                      self->paint->palette->dark ? 0.13 : 0.08);
  cairo_fill_preserve (self->cr);
  hr_cairo_set_color (self->cr, self->paint->palette->planned, 1);
  cairo_set_line_width (self->cr, MAX (chosen ? 2.2 : 1.4, self->pixel));
  cairo_set_dash (self->cr, (double[]){ 6, 4 }, chosen || self->paint->zoom < HR_ZOOM_FULL ? 0 : 2,
                  0);
  cairo_stroke (self->cr);
  cairo_set_dash (self->cr, NULL, 0, 0);
}

static void
paint_region_label (const Painter *self, const HrRegionFrame *frame)
{
  const HrPaint *paint = self->paint;
  HrRect rect = hr_region_frame_get_label (frame, paint->viewport.x);
  HrTextStyle style = { 10.5, paint->palette->background, TRUE, 0.5, .max_width = rect.width - 8 };

  hr_cairo_rect (self->cr, &rect, 6);
  hr_cairo_set_color (self->cr, paint->palette->planned, 1);
  cairo_fill (self->cr);
  hr_lettering_draw (paint->lettering, self->cr, rect.x + rect.width / 2, rect.y + 12.2,
                     frame->label, &style);
}

typedef enum
{
  LINE_PLAIN,
  LINE_CHUNKED,
  LINE_LIT,
  LINE_TRACED,
  N_LINE_KINDS,
} LineKind;

static gboolean
is_lone_mark (const Painter *self, guint box)
{
  return box != HR_NONE &&
         ((self->marks[box].hovered > 0 && self->marks[box].hovered == self->marks[0].hovered &&
           hr_selection_get_hovered_tensor (self->paint->selection) == HR_NONE));
}

static LineKind
classify_link (const Painter *self, const HrLink *link, HrChange bytes)
{
  HrSelection *selection = self->paint->selection;
  LineKind kind = bytes.after < bytes.before ? LINE_CHUNKED : LINE_PLAIN;

  if (selection == NULL)
    return kind;
  for (guint i = 0; i < link->n_tensors; i++)
    {
      if (hr_selection_get_traced_axis (selection, link->tensors[i]) >= 0)
        return LINE_TRACED;
      if (link->tensors[i] == hr_selection_get_tensor (selection) ||
          link->tensors[i] == hr_selection_get_hovered_tensor (selection))
        kind = LINE_LIT;
    }
  return is_lone_mark (self, link->from) || is_lone_mark (self, link->to) ? LINE_LIT : kind;
}

static void
trace_link (const Painter *self, const HrLink *link)
{
  double left = self->area.x, right = left + self->area.width;
  gboolean has_started = FALSE;

  for (guint i = 1; i < link->n_points; i++)
    {
      HrPoint a = link->points[i - 1], b = link->points[i];

      if (b.x < left || a.x > right)
        continue;
      if (!has_started)
        cairo_move_to (self->cr, a.y == b.y ? MAX (a.x, left) : a.x, a.y);
      has_started = TRUE;
      if (a.y == b.y)
        cairo_line_to (self->cr, MIN (b.x, right), b.y);
      else
        cairo_curve_to (self->cr, (a.x + b.x) / 2, a.y, (a.x + b.x) / 2, b.y, b.x, b.y);
    }
}

typedef struct
{
  const HrLink *link;
  LineKind kind;
  double width;
} Line;

static GArray *
list_lines (const Painter *self)
{
  const HrDiagram *diagram = self->paint->diagram;
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (Line));
  guint count;
  const HrLink *links = hr_scene_get_links (diagram->scene, &count);

  for (guint i = 0; i < count; i++)
    {
      Line line = { &links[i] };
      HrChange bytes;

      if (links[i].bounds.width < 4 * self->pixel ||
          !hr_rect_intersects (&links[i].bounds, &self->area))
        continue;
      bytes = hr_figures_get_tensor_bytes (diagram->figures,
                                           hr_diagram_get_link_tensor (diagram, line.link));
      line.kind = classify_link (self, line.link, bytes);
      line.width = 1 + (MAX_LINE_WIDTH - 1) * hr_figures_get_heat (diagram->figures, bytes.before);
      line.width = MAX (line.width + (line.kind >= LINE_LIT), self->pixel);
      g_array_append_val (lines, line);
    }
  return lines;
}

static void
paint_arrowhead (const Painter *self, const Line *line)
{
  HrPoint tip = line->link->points[line->link->n_points - 1];

  if (tip.x >= self->area.x && tip.x <= self->area.x + self->area.width)
    hr_cairo_arrowhead (self->cr, tip.x + line->width / 2, tip.y, 0, 6 + 1.3 * line->width);
}

static void
paint_links (const Painter *self)
{
  const HrPalette *palette = self->paint->palette;
  const HrColor colors[N_LINE_KINDS] = { palette->edge, palette->planned,
                                         hr_color_mix (palette->selection, palette->text, 0.7),
                                         palette->trace };
  g_autoptr (GArray) array = list_lines (self);
  const Line *lines = (const Line *) array->data;

  for (LineKind kind = 0; kind < N_LINE_KINDS; kind++)
    for (guint i = 0; i < array->len; i++)
      if (lines[i].kind == kind)
        {
          trace_link (self, lines[i].link);
          hr_cairo_set_color (self->cr, colors[kind], 1);
          cairo_set_line_width (self->cr, lines[i].width);
          cairo_stroke (self->cr);
          if (self->paint->zoom >= HR_ZOOM_TITLES)
            paint_arrowhead (self, &lines[i]);
        }
  for (guint i = 0; i < array->len && self->paint->zoom >= HR_ZOOM_TITLES / 4; i++)
    if (lines[i].link->kind != HR_LINK_WIRE)
      hr_paint_stub_label (self->paint, self->cr, lines[i].link, lines[i].kind == LINE_LIT);
}

static void
paint_ring (const Painter *self, guint box, HrColor color, double alpha, gboolean dashed)
{
  double width = MAX (2.4, 1.6 * self->pixel);
  HrRect rect = clip (self, &self->boxes[box].rect);

  rect = hr_rect_grow (&rect, self->boxes[box].is_open ? 0 : 1 + width / 2);
  hr_cairo_rect (self->cr, &rect, 9.5);
  hr_cairo_set_color (self->cr, color, alpha);
  cairo_set_line_width (self->cr, width);
  cairo_set_dash (self->cr, (double[]){ width, width }, dashed ? 2 : 0, 0);
  cairo_stroke (self->cr);
  cairo_set_dash (self->cr, NULL, 0, 0);
}

/* A group that is wholly marked gets the ring in place of its children; a closed one that is partly
 * marked gets a dotted ring. */
static void
paint_marks (const Painter *self, guint box)
{
  const HrDiagram *diagram = self->paint->diagram;
  guint parent = self->boxes[box].parent;
  guint size = hr_diagram_get_entry (diagram, box)->count;
  guint parent_size = parent != 0 ? hr_diagram_get_entry (diagram, parent)->count : G_MAXUINT;

  for (int hovered = 1; hovered >= 0; hovered--)
    {
      guint count = hovered ? self->marks[box].hovered : self->marks[box].selected;

      if (count > 0 && (count >= size || !self->boxes[box].is_open) &&
          (hovered ? self->marks[parent].hovered : self->marks[parent].selected) < parent_size)
        paint_ring (self, box, self->paint->palette->selection, hovered ? 0.45 : 1, count < size);
    }
}

/* A word over a card's right corner. */
static void
paint_badge (const Painter *self, guint node, const char *text, gboolean with_ring)
{
  const HrPaint *paint = self->paint;
  guint box = hr_scene_find_node (paint->diagram->scene, node);
  HrTextStyle style = { 9.5, paint->palette->background, TRUE };
  HrRect rect;

  if (box == HR_NONE || !hr_rect_intersects (&self->boxes[box].rect, &self->area))
    return;
  if (with_ring)
    paint_ring (self, box, paint->palette->danger, 1, FALSE);
  if (paint->zoom < HR_ZOOM_FULL)
    return;
  rect = self->boxes[box].rect;
  rect = (HrRect){ rect.x + rect.width - 5, rect.y + rect.height - 3,
                   hr_lettering_measure (paint->lettering, text, &style) + 10, 14 };
  rect.x -= rect.width;
  hr_cairo_rect (self->cr, &rect, 7);
  hr_cairo_set_color (self->cr, paint->palette->danger, 1);
  cairo_fill (self->cr);
  hr_lettering_draw (paint->lettering, self->cr, rect.x + 5, rect.y + 10.2, text, &style);
}

static void
paint_block (const Painter *self, guint box)
{
  const HrRect *rect = &self->boxes[box].rect;
  HrColor heat = hr_paint_get_heat (self->paint, box);

  cairo_rectangle (self->cr, rect->x, rect->y, rect->width, MAX (rect->height, 3 * self->pixel));
  hr_cairo_set_color (self->cr, hr_color_mix (heat, self->paint->palette->edge, 0.25), 1);
  cairo_fill (self->cr);
}

static void
paint_regions (const Painter *self, void (*paint) (const Painter *, const HrRegionFrame *))
{
  const GArray *frames = self->paint->diagram->frames;

  for (guint i = 0; i < frames->len; i++)
    {
      const HrRegionFrame *frame = &g_array_index (frames, HrRegionFrame, i);

      if (frame->bounds.width >= 4 * self->pixel &&
          hr_rect_intersects (&frame->bounds, &self->area))
        paint (self, frame);
    }
}

static void
paint_each (const Painter *self, const GArray *boxes, void (*paint) (const Painter *, guint))
{
  for (guint i = 0; i < boxes->len; i++)
    paint (self, g_array_index (boxes, guint, i));
}

static void
paint_card (const Painter *self, guint box)
{
  hr_paint_card (self->paint, self->cr, box);
}

void
hr_paint_diagram (const HrPaint *paint, cairo_t *cr)
{
  g_autoptr (GArray) cards = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (guint));
  Painter self = { paint, cr, .cards = cards, .frames = frames, .pixel = 1 / paint->zoom };
  g_autofree Mark *marks = NULL;
  guint blocker = paint->selection != NULL ? hr_selection_get_blocker (paint->selection) : HR_NONE;

  self.boxes = hr_scene_get_boxes (paint->diagram->scene, &self.n_boxes);
  self.marks = marks = g_new0 (Mark, self.n_boxes);
  self.area = hr_rect_grow (&paint->viewport, 24 + 4 * self.pixel);
  for (int hovered = 0; hovered < 2 && paint->selection != NULL; hovered++)
    count_marks (&self, hovered);
  list_visible (&self);

  cairo_save (cr);
  cairo_translate (cr, -round (paint->viewport.x * paint->zoom),
                   -round (paint->viewport.y * paint->zoom));
  cairo_scale (cr, paint->zoom, paint->zoom);
  cairo_set_tolerance (cr, 0.2);
  paint_each (&self, frames, paint_frame);
  paint_regions (&self, paint_region);
  paint_links (&self);
  paint_each (&self, cards, paint->zoom >= HR_ZOOM_TITLES ? paint_card : paint_block);
  if (paint->zoom >= HR_ZOOM_TITLES)
    paint_each (&self, frames, paint_frame_title);
  paint_each (&self, frames, paint_marks);
  paint_each (&self, cards, paint_marks);
  if (paint->zoom >= HR_ZOOM_FULL)
    paint_regions (&self, paint_region_label);
  if (blocker != paint->diagram->figures->peak_node)
    paint_badge (&self, paint->diagram->figures->peak_node, _ ("peak"), FALSE);
  paint_badge (&self, blocker, _ ("blocks the split"), TRUE);
  cairo_restore (cr);
}

void
hr_paint_overview (const HrPaint *self, cairo_t *cr, const HrRect *area)
{
  guint count;
  const HrSceneBox *boxes = hr_scene_get_boxes (self->diagram->scene, &count);
  double across = area->width / MAX (boxes[0].rect.width, 1),
         down = area->height / MAX (boxes[0].rect.height, 1);

  for (guint i = 1; i < count;)
    {
      const HrRect *rect = &boxes[i].rect;
      gboolean is_frame = boxes[i].is_open && rect->width * across >= 6;
      HrColor heat = hr_color_mix (hr_paint_get_heat (self, i), self->palette->edge, 0.35);

      cairo_rectangle (cr, area->x + rect->x * across, area->y + rect->y * down,
                       MAX (rect->width * across, 0.5), MAX (rect->height * down, 1.5));
      hr_cairo_set_color (cr, is_frame ? self->palette->text : heat, is_frame ? 0.04 : 1);
      cairo_fill (cr);
      i = is_frame ? i + 1 : boxes[i].end;
    }
}
